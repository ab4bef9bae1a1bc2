"""The compiled loops over C-contiguous [T, B] arrays. Each returns whether every γ and λ was in [0, 1]."""

from collections.abc import Callable
from typing import Any

from tdlambda.compiler.hints import assume_no_overlap, entry, in_unit_range, rarely
from tdlambda.compiler.kernels import kernel
from tdlambda.compiler.ops import op
from tdlambda.returns.rules import ZERO, lambda_return, weigh


@op
def read_step(steps: Any, i: int, last: bool) -> tuple[Any, Any, Any, Any, bool]:
    """The reward, next value, γ and λ of entry i with its flags applied, and whether γ and λ are valid."""
    rewards, next_values, gammas, lams, terminated, truncated = steps
    real = rewards.dtype.type
    gamma, lam = real(entry(gammas, i)), real(entry(lams, i))
    valid = in_unit_range(gammas, i) & in_unit_range(lams, i)
    gamma = ZERO if entry(terminated, i) else gamma
    lam = ZERO if entry(truncated, i) | last else lam
    return entry(rewards, i), entry(next_values, i), gamma, lam, valid


@op
def back_up(offset: Any, slope: Any, following: Any) -> Any:
    """offset + weigh(slope, following), without a branch, for loops that vectorise."""
    return offset + slope * following if slope != ZERO else offset


@op
def back_up_in_chain(offset: Any, slope: Any, following: Any) -> Any:
    """`back_up` where each step waits for the last: only one fused multiply-add is on that path."""
    result = offset + slope * following
    return back_up(offset, slope, following) if rarely(result != result) else result


def backward(rule: Callable[..., tuple[Any, Any]]) -> Callable[..., bool]:
    """The backward recursion, specialised for one rule. `carry` is a row of zeros to work in."""

    def recurse(
        out: Any,
        carry: Any,
        rewards: Any,
        next_values: Any,
        gammas: Any,
        lams: Any,
        terminated: Any,
        truncated: Any,
        values: Any,
        ratios: Any,
        rho_max: float,
        c_max: float,
    ) -> bool:
        assume_no_overlap()
        length, width = out.shape
        steps = rewards, next_values, gammas, lams, terminated, truncated
        real = out.dtype.type

        def terms(i: int, last: bool) -> tuple[Any, Any, bool]:
            reward, next_value, gamma, lam, valid = read_step(steps, i, last)
            value, ratio = entry(values, i), entry(ratios, i)
            offset, slope = rule(reward, next_value, gamma, lam, value, ratio, real(rho_max), real(c_max))
            return offset, slope, valid

        all_valid = True
        if width == 1:  # one long chain, whose carry must stay in a register
            following = real(0)
            for t in range(length - 1, -1, -1):
                offset, slope, valid = terms(t, t == length - 1)
                out.flat[t] = following = back_up_in_chain(offset, slope, following)
                all_valid &= valid
        else:
            # `carry` repeats row t + 1 of `out`, so that the vectoriser sees no dependence within a row.
            for t in range(length - 1, -1, -1):
                for b in range(width):
                    offset, slope, valid = terms(t * width + b, t == length - 1)
                    out.flat[t * width + b] = carry[b] = back_up(offset, slope, carry[b])
                    all_valid &= valid
        return all_valid

    recurse.__qualname__ = rule.__name__  # names the machine code and its cache file
    return kernel(recurse)


@kernel
def sliding(out: Any, offsets: Any, slopes: Any, steps: Any, n: int) -> bool:
    """λ-returns truncated after n >= 2 steps, at a cost that does not depend on n.

    The return at t is n - 1 steps of the recursion, applied to the one-step return at t + n - 1. With time
    cut into blocks of n - 1, those steps are a tail of one block and a head of the next. Both are running
    compositions, held in the rows `offsets` and `slopes`, so nothing is ever subtracted or divided out.
    """
    assume_no_overlap()
    length, width = out.shape
    block = n - 1
    all_valid = True
    for start in range(0, length, block):
        stop = min(start + block, length)
        for b in range(width):
            offsets[b], slopes[b] = 0, 1
        for t in range(start, stop):
            horizon = t + block
            for b in range(width):
                head = offsets[b]
                if horizon < length:
                    i = horizon * width + b
                    reward, next_value, gamma, lam, _ = read_step(steps, i, horizon == length - 1)
                    head = back_up(head, slopes[b], reward + weigh(gamma, next_value))
                    offset, slope = lambda_return(reward, next_value, gamma, lam)
                    offsets[b] = back_up(offsets[b], slopes[b], offset)
                    slopes[b] *= slope
                out.flat[t * width + b] = head
        for b in range(width):
            offsets[b], slopes[b] = 0, 1
        for t in range(stop - 1, start - 1, -1):
            for b in range(width):
                i = t * width + b
                reward, next_value, gamma, lam, valid = read_step(steps, i, t == length - 1)
                offset, slope = lambda_return(reward, next_value, gamma, lam)
                offsets[b] = back_up(offset, slope, offsets[b])
                slopes[b] *= slope
                out.flat[i] = back_up(offsets[b], slopes[b], out.flat[i])
                all_valid &= valid
    return all_valid
