"""The compositional model."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from ..tables import smoothed_tables
from .conditionals import log, split_into_conditionals
from .stack import Stack


class CompositionalModel:
    @classmethod
    def from_marginals(cls, marginals, domain):
        model = cls.__new__(cls)
        model.marginals, model.domain = tuple(marginals), domain
        return model

    @cached_property
    def cover(self):
        names = self.domain.names
        return tuple(tuple(names[v] for v in m.variables) for m in self.marginals)

    @cached_property
    def conditionals(self):
        scopes = [m.variables for m in self.marginals]
        tables = list(zip(scopes, smoothed_tables(self.marginals), strict=True))
        return split_into_conditionals(tables, self.domain.sizes)

    @property
    def bits(self):
        from .. import coding

        return coding.model_bits(self.marginals, self.domain.sizes)

    def to_bytes(self):
        from .. import coding

        return coding.encode_model(self.marginals, self.domain.sizes)

    @classmethod
    def from_bytes(cls, data, domain):
        from .. import coding

        return cls.from_marginals(coding.decode_model(data, domain.sizes), domain)

    def log_probability(self, codes):
        if (codes < 0).any():
            raise NotImplementedError("gaps")
        tables = [(c.variables, log(c.probabilities)) for c in self.conditionals]
        return Stack(tables, len(self.domain)).total(codes)

    def log_posterior(self, codes, variable):
        tables = [
            (
                tuple(v for v in c.variables if v != variable),
                np.moveaxis(log(c.probabilities), c.variables.index(variable), -1),
            )
            for c in self.conditionals
            if variable in c.variables
        ]
        stack = Stack(tables, len(self.domain))
        if (codes[:, stack.variables] < 0).any():
            raise NotImplementedError("gaps")
        return log_softmax(stack.total(codes), axis=1)
