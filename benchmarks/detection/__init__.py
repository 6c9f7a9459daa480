"""How often the checks find planted and real faults, and how often they accuse a sound model."""
