"""Instructions that the lanes of a warp do together."""

from warpwatch.emulator.ptx.operation import Operation, translates


@translates("shfl")
def shuffle(op: Operation) -> str:
    op.need("sync")
    mode, type_ = op.need("up", "down", "bfly", "idx"), op.need("b32")
    value, is_in_range = op.pair(0)
    arguments = ",".join(op.read(index, type_) for index in (1, 2, 3, 4))
    code = f"u64 v=shuffle(Shuffle::{mode},{arguments},{op.site()});"
    return code + op.write(value, type_, "v") + op.write(is_in_range, "pred", "v>>32")


@translates("vote")
def vote(op: Operation) -> str:
    op.need("sync")
    mode, type_ = op.need("all", "any", "uni", "ballot"), op.need("pred", "b32")
    result = {"all": "v.agreed==v.active", "uni": "!v.agreed||v.agreed==v.active"}.get(mode, "v.agreed")
    return f"Ballot v=ballot({op.read(1, 'pred')},{op.read(2, 'b32')},{op.site()});{op.write(0, type_, result)}"


@translates("match")
def match(op: Operation) -> str:
    mode, type_ = op.need("any", "all"), op.need("b32", "b64")
    op.need("sync")
    lanes, are_equal = op.pair(0)
    code = f"Ballot v=matching({op.read(1, type_)},{op.read(2, 'b32')},{op.site()});"
    code += op.write(lanes, "b32", "v.agreed" if mode == "any" else "v.agreed==v.active?v.active:0")
    return code + op.write(are_equal, "pred", "v.agreed==v.active")


@translates("redux")
def reduce(op: Operation) -> str:
    op.need("sync")
    update, type_ = op.need("add", "min", "max", "and", "or", "xor"), op.need("u32", "s32", "b32")
    how = f"Update::{update}_,Element::{'s32' if type_ == 's32' else 'u32'}"
    return op.write(0, "b32", f"reduce({how},{op.read(1, 'b32')},{op.read(2, 'b32')},{op.site()})")


@translates("activemask")
def active_mask(op: Operation) -> str:
    return op.write(0, op.need("b32"), f"active_lanes({op.site()})")


@translates("elect.sync")
def elect(op: Operation) -> str:
    lane, is_elected = op.pair(0)
    code = f"u32 v=__builtin_ctz(ballot(true,{op.read(1, 'b32')},{op.site()}).active);"
    return code + op.write(lane, "b32", "v") + op.write(is_elected, "pred", "v==special(lane_number)")


@translates("bar.warp.sync")
def synchronize(op: Operation) -> str:
    return f"synchronize_warp({op.read(0, 'b32')},{op.site()});"
