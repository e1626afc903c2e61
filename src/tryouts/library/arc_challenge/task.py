from tryouts.kit.likelihood import arc

cases = arc("Challenge").cases
