// `kthvalue`, `median` and `nanmedian` of rows that no sorting network takes: see row_selector.h.

#include <cstdint>

#include "cpu/select/algorithms.h"
#include "cpu/select/row_selector.h"
#include "cpu/select/tuning.h"
#include "cpu/sort/row_method.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

template <class Key>
class KthMethod final : public RowMethod {
 public:
  KthMethod(const base::SortProblem& problem, const RowQuery& query, core::Workspace& workspace)
      : RowMethod(
            problem, query, workspace,
            {select_tuning::kSelectGrain, RowSelector<Key>::ScratchBytes(problem.rows.length)}) {}

 private:
  void ProcessRow(const Team& team, const RowView& row, const RowOutput& output,
                  const Scratch& scratch) const override {
    RowSelector<Key> selector(team, row, query_.nans, scratch.team);
    selector.AimAt(static_cast<double>(query_.rank) / static_cast<double>(row.length));
    const std::int64_t numbers = selector.numbers();
    const bool ignores_nans = query_.nans == base::NanPolicy::kIgnore;
    const bool is_nan = ignores_nans ? numbers == 0 : numbers < row.length;
    const std::int64_t index = selector.FirstIndexOf(
        is_nan ? static_cast<Key>(*row.NanKey())
               : selector.KeyAt(ignores_nans ? (numbers - 1) / 2 : query_.rank));
    if (team.IsLeader()) output.Write(row, index);
  }
};

}  // namespace

std::shared_ptr<SortMethod> PlanKth(const base::SortProblem& problem, const RowQuery& query,
                                    core::Workspace& workspace) {
  return PlanForKeyWidth<KthMethod>(problem, query, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
