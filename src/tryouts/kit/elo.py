"""Rate a candidate against cases that have fixed Elo ratings."""

from ..stats.elo import Game, rate

__all__ = ["Game", "rate"]
