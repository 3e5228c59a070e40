#include "fuzz/forms.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

namespace infini::ops::testing {
namespace {

template <class T, class... Alternatives>
constexpr std::size_t IndexIn(const std::variant<Alternatives...>* /*variant*/) {
  static_assert((std::is_same_v<T, Alternatives> || ...));
  return detail::IndexOf<T>(FormList<Alternatives...>{});
}

std::vector<TensorSpec> Listed(const TensorSpec& spec) { return {spec}; }
template <std::size_t kCount>
std::vector<TensorSpec> Listed(const std::array<TensorSpec, kCount>& specs) {
  return {specs.begin(), specs.end()};
}

template <class Key, class... Types>
concept Infers = requires(Types... arguments) { Key::InferOutput(arguments...); };

template <class Key, class Types, std::size_t... kI>
std::vector<TensorSpec> InferFrom([[maybe_unused]] const std::vector<Argument>& arguments,
                                  std::index_sequence<kI...> /*positions*/) {
  if constexpr (sizeof...(kI) == 0) {
    return {};
  } else if constexpr (Infers<Key, std::tuple_element_t<kI, Types>...>) {
    return Listed(Key::InferOutput(std::get<std::tuple_element_t<kI, Types>>(arguments[kI])...));
  } else {
    return InferFrom<Key, Types>(arguments, std::make_index_sequence<sizeof...(kI) - 1>{});
  }
}

template <class Key, class Types, std::size_t kCount>
std::vector<TensorSpec> Infer(const std::vector<Argument>& arguments) {
  return InferFrom<Key, Types>(arguments, std::make_index_sequence<kCount>{});
}

template <class Key, template <class...> class Kind, class... P>
AnyForm Erase(Kind<P...> /*form*/) {
  constexpr auto kInputs = (std::size_t{P::kParameter.role != schema::Role::kOutput} + ...);
  return {&detail::FormTraits<Key, Kind<P...>>::Info(),
          {IndexIn<typename P::Type>(static_cast<const Argument*>(nullptr))...},
          Infer<Key, std::tuple<typename P::Type...>, kInputs>};
}

template <class Key, class... Forms>
void AddFormsOf(std::vector<AnyForm>& forms, FormList<Forms...> /*list*/) {
  (forms.push_back(Erase<Key>(Forms{})), ...);
}

template <class... Keys>
std::vector<AnyForm> FormsOf() {
  std::vector<AnyForm> forms;
  (AddFormsOf<Keys>(forms, typename Schema<Keys>::Forms{}), ...);
  return forms;
}

}  // namespace

void ForEachTensor(Argument& argument, const std::function<void(Tensor&)>& visit) {
  if (auto* const tensor = std::get_if<Tensor>(&argument)) visit(*tensor);
  if (auto* const maybe = std::get_if<std::optional<Tensor>>(&argument); maybe && *maybe)
    visit(**maybe);
  if (auto* const list = std::get_if<std::vector<Tensor>>(&argument))
    std::ranges::for_each(*list, visit);
}

std::vector<const void*> PointersTo(const std::vector<Argument>& arguments) {
  std::vector<const void*> pointers;
  pointers.reserve(arguments.size());
  for (const Argument& argument : arguments)
    std::visit([&](const auto& value) { pointers.push_back(&value); }, argument);
  return pointers;
}

std::vector<std::size_t> AnyForm::Outputs() const {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (info->parameters[i].role == schema::Role::kOutput) positions.push_back(i);
  }
  return positions;
}

const std::vector<AnyForm>& AllForms() {
#define TRIOPS_KEY(Key, ...) Key,
  static const auto forms =
      FormsOf<TRIOPS_UNARY_OPERATORS(TRIOPS_KEY) TRIOPS_BINARY_OPERATORS(TRIOPS_KEY) Add, Addbmm,
              Addcdiv, Addcmul, Addmm, Addmv, Addr, All, Amax, Amin, Any, Arange, Argmax, Argmin,
              Argsort, Baddbmm, Bmm, Cat, CholeskyInverse, CholeskySolve, Clamp, Copy, CountNonzero,
              Cross, Cumprod, Cumsum, Diag, Dist, Div, Dot, Eq, Equal, Eye, Fill,
              FillSliceWithIndex, Gather, Ge, Geqrf, Gt, IndexAdd, IndexCopy, IndexFill,
              IndexSelect, Kthvalue, Le, Lerp, Lt, MaskedFill, MaskedScatter, MaskedSelect, Max,
              Mean, Median, Min, Mm, Mode, Mv, Ne, Nonzero, Norm, Polygamma, Prod, Put, Renorm,
              Round, Scatter, ScatterAdd, ScatterReduce, Sort, SortKeyValue, Std, Sub, Sum, Take,
              Topk, Trace, Tril, Triu, Var, Where, Zero, linalg::Cholesky, linalg::Eig,
              linalg::Eigh, linalg::Inv, linalg::Lstsq, linalg::Qr, linalg::Solve,
              linalg::SolveTriangular, linalg::Svd, linalg::VectorNorm>();
#undef TRIOPS_KEY
  return forms;
}

}  // namespace infini::ops::testing
