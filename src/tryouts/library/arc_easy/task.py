from tryouts.kit.likelihood import arc

cases = arc("Easy").cases
