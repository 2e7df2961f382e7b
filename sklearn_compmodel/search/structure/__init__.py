"""Choose which variables share a table."""

from .planning import Plan, plan_tables

__all__ = ["Plan", "plan_tables"]
