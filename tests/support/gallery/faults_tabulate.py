"""Faults planted in the tabulated embedding. The first six are kinds that DeePMD-kit shipped and mended."""

from support.gallery.fault import EVERYWHERE, WAVE64, Fault

_FORWARD, _GRAD = r"^tabulate\.Forward\(", r"^tabulate\.Grad\("

FAULTS = [
    Fault(
        "cached table row starts at 0",
        "tabulate/table.h",
        "cached_row_ = kNoRow;",
        "cached_row_ = 0;",
        _FORWARD,
        EVERYWHERE,
    ),
    Fault(
        "wrong neighbour's index in a warp's gradient",
        "tabulate/grad.h",
        "neighbours.two_embed[element];",
        "neighbours.two_embed[walk.pair(0) * table.channels + slice.channel(n)];",
        _GRAD,
        EVERYWHERE,
    ),
    Fault(
        "overrun when the slots are not a multiple of 4",
        "tabulate/grad.h",
        "(atom + 1) * neighbours.slots",
        "atom * neighbours.slots + round_up(neighbours.slots, 4)",
        _GRAD,
        EVERYWHERE,
    ),
    Fault(
        "real neighbours that tie with the padding are folded",
        "tabulate/neighbours.h",
        " && has_no_direction;",
        ";",
        _FORWARD,
        EVERYWHERE,
    ),
    Fault(
        "no extrapolation outside the table",
        "tabulate/neighbours.h",
        "overshoot = *x - table.clamped(*x);",
        "overshoot = 0;",
        _FORWARD,
        EVERYWHERE,
    ),
    Fault(
        "a team finds its votes as if in 32 lanes",
        "tabulate/neighbours.h",
        "threadIdx.x % kWarpWidth - lane;",
        "threadIdx.x % 32 - lane;",
        _FORWARD,
        WAVE64,
    ),
    Fault(
        "folded slots of dy_dtwo never written",
        "tabulate/grad.h",
        "if (out.two_embed) clear_slots(",
        "if (false) clear_slots(",
        _GRAD,
        EVERYWHERE,
    ),
    Fault(
        "a stride rounded to float in fp64 code",
        "tabulate/table.h",
        "(T(steps) * stride + start)",
        "(T(steps) * float(stride) + start)",
        _FORWARD,
        EVERYWHERE,
    ),
    Fault(
        "missing warp barrier before the neighbours are shared",
        "tabulate/forward.h",
        "= walk.own;\n    warp_barrier();",
        "= walk.own;",
        _FORWARD,
        {"emu/sm_80"},
    ),
]
