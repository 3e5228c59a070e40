#include "ops/elementwise/copy_select.h"

#include "cpu/elementwise/find_loop.h"

namespace infini::ops::inline triops_abi::cpu {

void Map::Copy(const core::Context& context, core::Operand out, core::Operand src) const {
  lowering::RunCopy(*this, context, out, src);
}

void Map::Select(const core::Context& context, core::Operand out, core::Operand condition,
                 core::Operand yes, core::Operand no) const {
  lowering::RunSelect(*this, context, out, condition, yes, no);
}

}  // namespace infini::ops::inline triops_abi::cpu
