"""The optimizers whose statistics fade by γλ. Each call gives the change of the weights."""

import numpy as np


class Intentional:
    def __init__(self, settings, is_actor):
        self.p, self.is_actor = settings, is_actor
        self.t, self.nu, self.s, self.c, self.a = 0, 0.0, 0.0, 1.0, 0.0

    def s_bar(self, gamma_lam, latest):
        self.s += (1 - gamma_lam) * (latest - self.s)
        return self.s / (1 - gamma_lam**self.t)

    def __call__(self, eta, delta, z, g, gamma_lam):
        self.t += 1
        beta_2, beta_c = self.p.decay, self.p.error_decay
        self.nu = beta_2 * self.nu + (1 - beta_2) * g**2
        d = 1 / (np.sqrt(self.nu / (1 - beta_2**self.t)) + 1e-8)
        s_bar = self.s_bar(gamma_lam, np.sum(d * g**2))
        self.c = beta_c * self.c + (1 - beta_c) * delta**2
        limit = self.p.clip * np.sqrt(self.c / (1 - beta_c**self.t))
        delta = np.clip(delta, -limit, limit)
        if self.is_actor:
            self.a = beta_c * self.a + (1 - beta_c) * abs(delta)
            delta /= max(self.a / (1 - beta_c**self.t), 1e-12)
        return eta * delta * d * z / max(np.sqrt(s_bar * np.sum(d * z**2)), 1e-8)


class VaryingIntentional(Intentional):
    """Where γλ varies, s̄ weighs each step by the product of the γλ since."""

    terms = shares = ()

    def s_bar(self, gamma_lam, latest):
        self.terms, self.shares = [*self.terms, latest], np.r_[gamma_lam * np.array(self.shares), 1.0]
        return np.average(self.terms, weights=self.shares)


class Adaptive:
    def __init__(self, settings, is_actor):
        self.p, self.nu = settings, 0.0

    def __call__(self, eta, delta, z, g, gamma_lam):
        self.nu = gamma_lam * self.nu + (1 - gamma_lam) * g**2
        return eta * np.clip(delta, -1, 1) * z / (np.sqrt(self.nu) + self.p.epsilon)
