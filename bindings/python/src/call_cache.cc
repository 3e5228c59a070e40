#include "call_cache.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "core/tensor/dlpack.h"
#include "core/tensor/promotion.h"

namespace infini::ops::inline triops_abi::python {
namespace {

// The first word of each argument in a key.
enum class Tag { kObject, kInteger, kFloat, kList, kArray };

bool IsNamed(Kind kind) { return kind == Kind::kText || kind == Kind::kDtype; }

// Whether a list or a tuple yields the items that it stores, as a subclass may not.
bool IteratesPlainly(nb::handle list) {
  const getiterfunc iterate = Py_TYPE(list.ptr())->tp_iter;
  return iterate == PyList_Type.tp_iter || iterate == PyTuple_Type.tp_iter;
}

std::vector<Tensor*> TensorsIn(std::span<catalogue::Value> values) {
  std::vector<Tensor*> tensors;
  for (catalogue::Value& value : values) {
    if (auto* const tensor = std::get_if<Tensor>(&value)) {
      tensors.push_back(tensor);
    } else if (auto* const list = std::get_if<std::vector<Tensor>>(&value)) {
      for (Tensor& item : *list) tensors.push_back(&item);
    } else if (auto* const sparse = std::get_if<std::vector<std::optional<Tensor>>>(&value)) {
      for (std::optional<Tensor>& item : *sparse) {
        if (item) tensors.push_back(&*item);
      }
    }
  }
  return tensors;
}

}  // namespace

template <class... Words>
bool CallKey::Append(Words... words) {
  std::size_t count = word_count_;
  if (count + sizeof...(Words) > kMaxWords) return false;
  word_count_ += sizeof...(Words);
  std::uint64_t mixed = 0;
  for (const std::uint64_t word : {static_cast<std::uint64_t>(words)...}) {
    words_[count++] = word;
    mixed = std::rotl(mixed, 19) ^ word;
  }
  hash_ = (std::rotl(hash_, 23) ^ mixed) * 0x9e3779b97f4a7c15;  // Fibonacci hashing.
  return true;
}

CallKey::CallKey(Frame& frame, const Overload& overload, const Matched& arguments, unsigned flags) {
  if (overload.like != Overload::kAbsent) return;
  const catalogue::Form& form = *overload.forms[0];
  for (std::size_t i = 0; i < form.input_count; ++i) {
    const std::size_t source = overload.sources[i];
    const bool is_written = form.parameters[i].role == schema::Role::kInOut;
    if (!AddArgument(frame, arguments[source], overload.parameters[source].kind, is_written))
      return;
  }
  const Config& config = Settings::Global().config;
  is_complete_ = library_ != nullptr &&
                 Append(reinterpret_cast<std::uintptr_t>(&overload), flags, core::DefaultFloat()) &&
                 Append(config.implementation_index(), config.deterministic());
}

bool CallKey::AddArgument(Frame& frame, nb::handle value, Kind kind, bool is_written) {
  PyObject* const object = value.ptr();
  if (!value || value.is_none() || PyBool_Check(object) || IsNamed(kind))
    return Append(Tag::kObject, reinterpret_cast<std::uintptr_t>(object));
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    return Append(Tag::kInteger, PyLong_AsLongLongAndOverflow(object, &overflow)) && overflow == 0;
  }
  if (PyFloat_CheckExact(object))
    return Append(Tag::kFloat, std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(object)));
  // An array that stands for a number has its value in its memory.
  if (!IsList(value)) return kind <= Kind::kArrayOrArrays && AddArray(frame, value, is_written);
  if (!IteratesPlainly(value) || !Append(Tag::kList, PySequence_Fast_GET_SIZE(object)))
    return false;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
    if (!AddArgument(frame, PySequence_Fast_GET_ITEM(object, i), kind, false)) return false;
  }
  return true;
}

bool CallKey::AddArray(Frame& frame, nb::handle array, bool is_written) {
  const ArrayType type = ArrayTypeOf(array);
  if (!type.IsViewedDirectly() || array_count_ == kMaxArrays) return false;
  if (library_ == nullptr) frame.Join(*(library_ = type.library));
  Array& added = arrays_[array_count_++];
  added.object = array.ptr();
  added.is_written = is_written;
  const triops_tensor& view = added.view;
  if (!TryView(type, array, added.view) || (view.ndim > 0 && view.strides == nullptr)) return false;
  const std::uint64_t dtype = std::bit_cast<std::uint32_t>(view.dtype);
  bool fits = Append(Tag::kArray, dtype << 32 | static_cast<std::uint32_t>(view.ndim),
                     std::bit_cast<std::uint64_t>(view.device));
  for (int d = 0; d < view.ndim && fits; ++d) fits = Append(view.shape[d], view.strides[d]);
  return fits;
}

bool CallKey::HasPlainArrays(bool may_divert) const {
  return std::ranges::all_of(arrays(), [&](const Array& array) {
    return IsPlain(*library_, array.object, array.view, may_divert);
  });
}

void CachedCall::Rebind(Frame& frame, const CallKey& key) {
  auto input = inputs.begin();
  for (const CallKey::Array& array : key.arrays()) {
    Tensor& tensor = **input++;
    if (void* const data = core::DataOf(array.view); data != tensor.data())
      tensor = tensor.WithData(data);
    frame.NoteArray(array.object, tensor.device());
    if (array.is_written) frame.NoteWritten(array.object);
  }
}

CallCache& CallCache::Global() {
  static CallCache& cache = *new CallCache;  // It holds objects of Python's, so it is never freed.
  return cache;
}

bool CallCache::IsRepeated(const CallKey& key) {
  Slot& slot = SlotOf(key);
  return std::exchange(slot.last_seen, key.hash()) == key.hash() || slot.hash == key.hash();
}

std::unique_ptr<CachedCall> CallCache::Take(const CallKey& key) {
  std::unique_ptr<CachedCall>& call = SlotOf(key).call;
  return call && std::ranges::equal(call->key, key.words()) ? std::move(call) : nullptr;
}

void CallCache::Put(const CallKey& key, const Overload& overload, const Matched& arguments,
                    std::unique_ptr<CachedCall> call) {
  if (call->key.empty()) {
    call->inputs = TensorsIn(std::span(call->values).first(call->form->input_count));
    if (call->inputs.size() != key.arrays().size()) return;  // The form took one as a number.
    call->key.assign(key.words().begin(), key.words().end());
    for (const std::size_t source : overload.sources) {
      if (IsNamed(overload.parameters[source].kind))
        call->names.push_back(nb::borrow(arguments[source]));
    }
  }
  Slot& slot = SlotOf(key);
  slot.hash = key.hash();
  slot.call.swap(call);
}

}  // namespace infini::ops::inline triops_abi::python
