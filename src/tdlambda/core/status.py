"""Why a compiled loop stopped, and what to tell the user."""

(
    OK,
    HISTORY_FULL,
    RECORDS_FULL,
    FINISHED,
    DIVERGED,
    BAD_OBS,
    BAD_NEXT_OBS,
    NOT_BINARY,
    BAD_REWARD,
    BAD_GAMMA,
    BAD_LAM,
    BAD_RHO,
    BAD_INTEREST,
    IGNORED_RHO,
    IGNORED_INTEREST,
    BAD_FLAG,
    BAD_ACTION,
    BAD_NEXT_ACTION,
    BAD_BEHAVIOUR,
    IMPOSSIBLE_ACTION,
    BAD_TARGET,
    DISCOUNTED,
    GAP,
    BAD_MASK,
) = range(24)

# For each refusal, the argument at fault and what is wrong with it.
REFUSALS = {
    BAD_OBS: ("obs", "is too large to use"),
    BAD_NEXT_OBS: ("next_obs", "is too large to use"),
    NOT_BINARY: (
        "obs",
        "is not binary (every feature 0 or 1, no index repeated), which a replacing or clearing trace needs; "
        'use trace="accumulating" or "dutch"',
    ),
    BAD_REWARD: ("reward", "must be finite"),
    BAD_GAMMA: ("gamma_next", "must be in [0, 1]"),
    BAD_LAM: ("lam_next", "must be in [0, 1]"),
    BAD_RHO: ("rho", "must be finite and not negative"),
    BAD_INTEREST: ("interest", "must be finite and not negative"),
    IGNORED_RHO: (
        "rho",
        "is not 1, and this on-policy method would ignore it; use td.TD with an accumulating trace, td.GTD, "
        "td.EmphaticTD or td.TrueOnlineGTD, or give a rule of your own td.Traits(rho=True)",
    ),
    IGNORED_INTEREST: ("interest", "is not 1, and this method would ignore it; use td.EmphaticTD"),
    BAD_FLAG: ("terminated and truncated", "must each be True or False"),
    BAD_ACTION: ("action", "is out of range"),
    BAD_NEXT_ACTION: ("next_action", "is missing or out of range; Sarsa needs it unless the episode terminated"),
    BAD_BEHAVIOUR: ("behaviour_prob", "must be above 0, since the action was taken, and at most 1"),
    IMPOSSIBLE_ACTION: (
        "action",
        "has a behaviour probability of 0 under the agent's own policy; pass behaviour_prob=",
    ),
    BAD_TARGET: ("the target policy", "must give one probability for each action, with a sum of 1, and not all masked"),
    DISCOUNTED: ("gamma_next", "must be 1 for a differential method"),
    BAD_MASK: ("the action mask", "must hold 1 for each allowed action and 0 for the others, and allow at least one"),
    GAP: (
        "obs",
        "is not the last transition's next_obs, and this method still owes that episode's updates; "
        "end each unbroken stretch with truncated=True, or call end_episode() to give them up",
    ),
}
