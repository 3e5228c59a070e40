#include "support/everything.h"

#include <infini/ops.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "support/matrices.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

const auto& Plain(const auto& argument) { return argument; }
const Tensor& Plain(const Array& array) { return array; }

Handle HandleWith(void* stream, const Buffer& workspace) {
  Handle handle(stream);
  handle.set_workspace(workspace.data());
  handle.set_workspace_size_in_bytes(workspace.size_in_bytes());
  return handle;
}

}  // namespace

template <class Key, class... Arguments>
void Everything::Add(const Arguments&... given) {
  const std::shared_ptr plan = Key::Make(given...);
  const auto workspace = std::make_shared<Buffer>(plan->workspace_size_in_bytes(), device_);
  calls_.emplace_back([plan, workspace, ... arguments = Plain(given)](void* stream) {
    (*plan)(HandleWith(stream, *workspace), arguments...);
  });
  AddWaiting<Key>(given...);
}

template <class Key, class... Arguments>
void Everything::AddWaiting(const Arguments&... given) {
  cached_calls_.emplace_back([... arguments = Plain(given)] { Key::Call(arguments...); });
  names_.insert(Key::kName);
}

// The first form that takes float or else integer matrices, with its defaults.
void Everything::AddPlain(const catalogue::Entry& entry, const Tensor& x, const Tensor& index) {
  const catalogue::Form& form = *std::ranges::find_if(entry.forms, [](const catalogue::Form& each) {
    return !each.is_cpp_only &&
           std::ranges::all_of(each.inputs(), [](const catalogue::Parameter& input) {
             return input.default_value || input.type == catalogue::Type::kTensor;
           });
  });
  const auto arguments = std::make_shared<std::vector<catalogue::Value>>();
  for (const catalogue::Parameter& input : form.inputs()) {
    const bool is_whole = std::string_view(input.name).starts_with("ind") ||
                          std::string_view(entry.name).starts_with("bitwise");
    arguments->push_back(input.default_value.value_or(is_whole ? index : x));
  }
  arguments->resize(form.parameters.size());
  form.InferOutputs(*arguments);
  for (catalogue::Value& result : std::span(*arguments).subspan(form.input_count))
    result = Out(std::get<Tensor>(result).dtype(), std::get<Tensor>(result).shape());
  std::shared_ptr<const detail::PlanState> plan;
  form.Visit(*arguments,
             [&](const detail::Invocation& call) { plan = detail::MakePlan({}, call); });
  const auto workspace = std::make_shared<Buffer>(detail::WorkspaceSize(*plan), device_);
  calls_.emplace_back([&form, arguments, plan, workspace](void* stream) {
    const Handle handle = HandleWith(stream, *workspace);
    form.Visit(*arguments,
               [&](const detail::Invocation& call) { detail::RunPlan(*plan, handle, call); });
  });
  cached_calls_.emplace_back([&form, arguments] { form.Call({}, {}, *arguments); });
  names_.insert(entry.name);
}

Everything::Everything(Device device) : device_(device), draw_(device, 1) {
  const Array& x = Keep(draw_.Input(kFloat32, {64, 512}));
  const Array& mask = Keep(draw_.Mask({64, 512}));
  const Array& index = Keep(draw_.Index({64, 512}, 0, 64));
  const Array& value = Keep(Array(device, kInt32, {}, {3}, {}));
  const Tensor vector = index.tensor().Select(0, 0);
  Add<MaskedFill>(x, mask, value, Out(kFloat32, {64, 512}));
  Add<MaskedSelect>(x, mask, Out(kFloat32, {100}), Out(kInt64, {}));
  Add<MaskedScatter>(x, mask, x, Out(kFloat32, {64, 512}));
  Add<Nonzero>(x, Out(kInt64, {100, 2}), Out(kInt64, {}));
  Add<CountNonzero>(x, Dims{0, 1}, Out(kInt64, {}));
  Add<Where>(mask, x, value, Out(kFloat32, {64, 512}));
  Add<Lt>(x, 0.5, Out(kBool, {64, 512}));
  Add<Gt>(x, value, Out(kBool, {64, 512}));
  Add<Le>(x, index, Out(kBool, {64, 512}));
  Add<Ge>(index, 5, Out(kBool, {64, 512}));
  Add<Eq>(mask, true, Out(kBool, {64, 512}));
  Add<IndexFill>(x, vector, 0.0, 1, Out(kFloat32, {64, 512}));
  Add<IndexSelect>(x, vector, 0, Out(kFloat32, {512, 512}));
  Add<Gather>(x, index, 1, Out(kFloat32, {64, 512}));
  Add<FillSliceWithIndex>(0, Out(kInt32, {64, 512}));
  Add<Fill>(x, 2, Out(kFloat32, {64, 512}));
  Add<Zero>(Out(kFloat32, {64, 512}));
  Add<Copy>(index, true, Out(kFloat16, {64, 512}));
  Add<Cat>(std::vector<Tensor>{x, mask, x}, 1, Out(kFloat32, {64, 1536}));
  Add<Diag>(vector, -1, Out(vector.dtype(), {513, 513}));
  Add<Triu>(x, 3, Out(kFloat32, {64, 512}));
  Add<Tril>(mask, 0, Out(mask.dtype(), {64, 512}));
  Add<Eye>(Out(kBFloat16, {64, 512}));
  Add<Arange>(1, 0, -0.25, Out(kFloat32, {4}));
  AddPointwise(x, index);
  AddSortsAndSelections(x, index);
  AddReductions(x, index);
  AddScatters(x, index);
  AddProducts(x);
  AddSolvers(8);
  AddSolvers(33);
  Add<Cumsum>(mask.tensor().Select(1, 0).Expand({300, 64}), 0, Out(kInt64, {300, 64}));
  Add<UniqueConsecutive>(index, true, true, 0, Out(index.dtype(), {64, 512}), Out(kInt64, {64}),
                         Out(kInt64, {64}), Out(kInt64, {}));
  Add<Bucketize>(x, x.tensor().Select(0, 0), Out(kInt64, {64, 512}));
  const Tensor routes = index.tensor().Slice(1, 0, 2);
  const Tensor gates = x.tensor().Slice(0, 0, 3);
  Add<TopkSoftmax>(gates, 4, Out(kFloat32, {3, 4}), Out(kInt32, {3, 4}));
  Add<TopkSigmoid>(gates, 4, true, Out(kFloat32, {3, 4}), Out(kInt32, {3, 4}));
  Add<GroupedTopk>(gates, gates.Select(0, 0), 8, 2, 4, true, Out(kFloat32, {3, 4}),
                   Out(kInt32, {3, 4}));
  Add<MoeAlignBlockSize>(routes, std::nullopt, 64, 2, Out(kInt32, {192}), Out(kInt32, {96}),
                         Out(kInt32, {1}));
  Add<MoePermute>(x.tensor().Slice(1, 0, 3), routes, 64, Out(kFloat32, {128, 3}), Out(kInt32, {65}),
                  Out(kInt32, {64, 2}));
  Add<MoeUnpermute>(x.tensor().Slice(1, 0, 3), routes, x.tensor().Slice(1, 0, 2),
                    Out(kFloat32, {64, 3}));
  Add<MoeSum>(gates.Unsqueeze(0), Out(kFloat32, {1, 512}));
  Add<Isin>(index.tensor().Slice(0, 0, 3), x, Out(kBool, {3, 512}));
  Add<Unique>(index, true, true, true, Out(index.dtype(), {64}), Out(kInt64, {64, 512}),
              Out(kInt64, {64}), Out(kInt64, {}));
  Add<Bincount>(vector, std::nullopt, 0, Out(kInt64, {64}), Out(kInt64, {}));
  Add<Histc>(index, 10, Out(index.dtype(), {10}));
  const Tensor weight = x.tensor().Select(0, 0);
  Add<Softmax>(Keep(draw_.Input(kFloat32, {20000})), 0, Out(kFloat32, {20000}));
  Add<LogSoftmax>(x, 0, Out(kFloat32, {64, 512}));
  Add<Logsumexp>(x, Dims{0, 1}, Out(kFloat32, {}));
  Add<RmsNorm>(x, weight, Out(kFloat32, {64, 512}));
  Add<FusedAddRmsNorm>(Out(kFloat32, {3, 512}), Out(kFloat32, {3, 512}), weight);
  Add<LayerNorm>(x, weight, weight, 512, Out(kFloat32, {64, 512}));
  Add<Cumprod>(index, 1, Out(kInt32, {64, 512}));
  Add<Flip>(x, 1, Out(kFloat32, {64, 512}));
  Add<Roll>(x, 3, 1, Out(kFloat32, {64, 512}));
  const Tensor lengths = index.tensor().Select(1, 0);
  Add<RepeatInterleave>(x.tensor(), lengths, 0, Out(kFloat32, {100, 512}), Out(kInt64, {}));
  Add<SegmentReduce>(x.tensor().Select(0, 0).Expand({4096, 512}).Slice(1, 0, 4), lengths,
                     std::nullopt, std::string_view("sum"), 0, true, Out(kFloat32, {64, 4}));
  Add<EmbeddingBag>(index, x.tensor().Slice(1, 0, 4), Out(kFloat32, {64, 4}));
  Add<EmbeddingBagDenseBackward>(x, vector, vector, lengths, lengths, 64, false, 1, std::nullopt,
                                 Out(kFloat32, {64, 512}));
  for (const catalogue::Entry& entry : catalogue::Operators()) {
    if (!names_.contains(entry.name))
      AddPlain(entry, x.tensor().Slice(0, 0, 3), index.tensor().Slice(0, 0, 3));
  }
}

std::vector<std::vector<char>> Everything::TakeResults() {
  std::vector<std::vector<char>> results;
  for (Buffer& out : outs_) {
    std::vector<char> bytes(out.size_in_bytes());
    out.CopyToHost(bytes.data(), bytes.size());
    out.CopyFromHost(std::vector<char>(bytes.size()).data(), bytes.size());
    results.push_back(std::move(bytes));
  }
  return results;
}

void Everything::AddPointwise(const Tensor& x, const Tensor& index) {
  const Tensor few = x.Slice(0, 0, 3);
  const Tensor whole = index.Slice(0, 0, 3);
  const auto out = [this] { return Out(kFloat32, {3, 512}); };
  Add<Sin>(whole, out());
  Add<Mul>(few, 2, out());
  Add<Remainder>(whole, 7, Out(whole.dtype(), {3, 512}));
  Add<ops::Add>(few, whole, 2, out());
  Add<Div>(few, few, "floor", out());
  Add<Round>(few, 1, out());
  Add<Polygamma>(few, 2, out());
  Add<Clamp>(few, 0, 6, out());
  Add<Lerp>(few, few, 0.5, out());
  Add<Cross>(few, few, out());
}

void Everything::AddSortsAndSelections(const Tensor& x, const Tensor& index) {
  const Tensor few = x.Slice(0, 0, 8);
  const Tensor row = Keep(draw_.Input(kFloat32, {40000}));
  Add<Sort>(row, 0, true, Out(kFloat32, {40000}), Out(kInt64, {40000}));
  Add<Argsort>(few, 0, false, Out(kInt32, {8, 512}));
  Add<SortKeyValue>(few, index.Slice(0, 0, 8), 1, false, Out(kFloat32, {8, 512}),
                    Out(index.dtype(), {8, 512}));
  Add<Topk>(row, 50, 0, true, Out(kFloat32, {50}), Out(kInt64, {50}));
  Add<Kthvalue>(row, 999, 0, false, Out(kFloat32, {}), Out(kInt64, {}));
  Add<Median>(few, Out(kFloat32, {}));
  Add<Nanmedian>(few, 1, Out(kFloat32, {8}), Out(kInt64, {8}));
  Add<Quantile>(few, 0.3, 0, Out(kFloat32, {512}));
  Add<Nanquantile>(row, Keep(Array(device_, kFloat32, {2}, {0.25, 0.5}, {})), Out(kFloat32, {2}));
  Add<Cummax>(row, 0, Out(kFloat32, {40000}), Out(kInt64, {40000}));
  Add<Cummin>(few, 0, Out(kFloat32, {8, 512}), Out(kInt32, {8, 512}));
  Add<Logcumsumexp>(few, 1, Out(kFloat32, {8, 512}));
  Add<Mode>(row.Slice(0, 0, 5000), 0, false, Out(kFloat32, {}), Out(kInt64, {}));
}

void Everything::AddScatters(const Tensor& x, const Tensor& index) {
  const Tensor few = x.Slice(0, 0, 8);
  const Tensor some = index.Slice(0, 0, 8);
  const Tensor vector = index.Select(1, 0);
  Add<Scatter>(few, some, few, 1, Out(kFloat32, {8, 512}));
  Add<ScatterAdd>(few, some, few, 1, Out(kFloat32, {8, 512}));
  Add<ScatterReduce>(few, some, few, 1, std::string_view("mean"), false, Out(kFloat32, {8, 512}));
  Add<IndexAdd>(x, vector, x, 0, 0.5, Out(kFloat32, {64, 512}));
  Add<IndexCopy>(x, vector, x, 0, Out(kFloat32, {64, 512}));
  Add<Put>(few, some, few, true, Out(kFloat32, {8, 512}));
  Add<IndexReduce>(x, vector, x, 0, std::string_view("amax"), false, Out(kFloat32, {64, 512}));
  Add<Index>(x, IndexList{some, some}, Out(kFloat32, {8, 512}));
  Add<IndexPut>(x, IndexList{some, some}, few, true, Out(kFloat32, {64, 512}));
  Add<Embedding>(vector, x, Out(kFloat32, {64, 512}));
  Add<EmbeddingDenseBackward>(x, vector, 64, 3, Out(kFloat32, {64, 512}));
  Add<NonzeroStatic>(few, 100, Out(kInt64, {100, 2}));
}

// matmul_test.cc has those that go to a library.
void Everything::AddProducts(const Tensor& x) {
  const Tensor row = x.Select(0, 0);
  const Tensor few = x.Slice(0, 0, 3);
  const Tensor square = few.Slice(1, 0, 3);
  const Tensor batch = square.Expand({5, 3, 3});
  Add<Dot>(row, row, Out(kFloat32, {}));
  Add<Mv>(few, row, Out(kFloat32, {3}));
  Add<Mm>(few, few.Transpose(0, 1), Out(kFloat32, {3, 3}));
  Add<Bmm>(batch, batch, Out(kFloat32, {5, 3, 3}));
  Add<Addmv>(few.Select(1, 0), few, row, Out(kFloat32, {3}));
  Add<Addmm>(row, square, few, 2, 3, Out(kFloat32, {3, 512}));
  Add<Addr>(few, few.Select(1, 0), row, Out(kFloat32, {3, 512}));
  Add<Addbmm>(square, batch, batch, Out(kFloat32, {3, 3}));
  Add<Baddbmm>(square, batch, batch, Out(kFloat32, {5, 3, 3}));
  Add<Matmul>(batch, square, Out(kFloat32, {5, 3, 3}));
  Add<Gemm>(square, few, Out(kFloat32, {3, 512}));
  Add<Linear>(few, few, Out(kFloat32, {3, 3}));
  Add<GroupedLinear>(square, batch, Keep(Array(device_, kInt32, {6}, {0, 0, 1, 1, 3, 3}, {})),
                     Out(kFloat32, {3, 3}));
}

void Everything::AddReductions(const Tensor& x, const Tensor& index) {
  const Tensor few = x.Slice(0, 0, 8).Slice(1, 0, 40);
  Add<Sum>(x, Out(kFloat32, {}));
  Add<Prod>(few, 0, Out(kFloat64, {40}));
  Add<Mean>(index, 0, Out(kFloat32, {512}));
  Add<Var>(few, 1, Out(kFloat32, {8}));
  Add<Min>(few, 1, Out(kFloat32, {8}), Out(kInt64, {8}));
  Add<Max>(few, few.Flip(0), Out(kFloat32, {8, 40}));
  Add<Argmin>(index, Out(kInt64, {}));
  Add<Argmax>(few, 1, Out(kInt32, {8}));
  Add<All>(few, 0, Out(kBool, {40}));
  Add<Norm>(few, 3, 1, Out(kFloat32, {8}));
  Add<Renorm>(few, 2, 0, 1, Out(kFloat32, {8, 40}));
  Add<Dist>(few, few.Flip(1), Out(kFloat32, {}));
}

void Everything::AddSolvers(std::size_t n) {
  Array matrices(device_, kFloat32, {4, n, n});
  Store(matrices, std::vector(4, WithEigenvalues(Graded(n, 10), 1)));
  const Tensor batch = Keep(std::move(matrices));
  const Tensor a = batch.Select(0, 0);
  const auto square = [&] { return Out(kFloat32, {n, n}); };
  const auto vector = [&] { return Out(kFloat32, {n}); };
  for (const Tensor& input : {a, batch}) {
    const auto out = [&] { return Out(kFloat32, input.shape()); };
    Add<linalg::Solve>(input, input, out());
    Add<linalg::SolveTriangular>(input, input, true, out());
    Add<linalg::Cholesky>(input, out());
  }
  Add<linalg::Inv>(a, square());
  Add<CholeskySolve>(a, a, square());
  Add<CholeskyInverse>(a, square());
  Add<linalg::Qr>(a, square(), square());
  Add<Geqrf>(a, square(), vector());
  Add<linalg::Lstsq>(a, a, square());
  if (!device_.IsHost()) {  // The vendors' iterations wait for the device.
    AddWaiting<linalg::Eigh>(a, vector(), square());
    AddWaiting<linalg::Eig>(a, Out(kFloat32, {n, 2}), Out(kFloat32, {n, n, 2}));
    AddWaiting<linalg::Svd>(a, square(), vector(), square());
    return;
  }
  Add<linalg::Eigh>(a, vector(), square());
  Add<linalg::Eig>(a, Out(kFloat32, {n, 2}), Out(kFloat32, {n, n, 2}));
  Add<linalg::Svd>(a, square(), vector(), square());
}

const Array& Everything::Keep(Array array) {
  return *inputs_.emplace_back(std::make_unique<Array>(std::move(array)));
}

Tensor Everything::Out(DataType dtype, const Tensor::Shape& shape) {
  const std::vector<char> zeros(TensorSpec{shape, dtype}.size_in_bytes());
  outs_.emplace_back(zeros.size(), device_).CopyFromHost(zeros.data(), zeros.size());
  return outs_.back().View(shape, dtype);
}

}  // namespace infini::ops::testing
