"""The scikit-learn face of lt."""

from .._migration import alias_old_modules

alias_old_modules(__name__)
