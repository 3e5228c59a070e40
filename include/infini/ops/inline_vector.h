#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace infini::ops::inline triops_abi {

// A vector of plain values that allocates only beyond `kInline` of them.
template <class T, std::size_t kInline = 8>
class InlineVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  InlineVector() = default;
  explicit InlineVector(std::size_t size, const T& value = T{}) { resize(size, value); }
  template <std::input_iterator Iterator>
  InlineVector(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<T>(*first));
  }
  InlineVector(std::initializer_list<T> values) : InlineVector(values.begin(), values.end()) {}
  template <class U>
  InlineVector(const std::vector<U>& values) : InlineVector(values.begin(), values.end()) {}

  InlineVector(const InlineVector& other) : inline_(other.inline_), size_(other.size_) {
    if (other.heap_) heap_ = std::make_unique<std::vector<T>>(*other.heap_);
  }
  InlineVector(InlineVector&& other) noexcept { *this = std::move(other); }
  InlineVector& operator=(const InlineVector& other) {
    if (this != &other) *this = InlineVector(other);
    return *this;
  }
  InlineVector& operator=(InlineVector&& other) noexcept {
    inline_ = other.inline_;
    size_ = std::exchange(other.size_, 0);
    heap_ = std::move(other.heap_);
    return *this;
  }
  ~InlineVector() = default;

  operator std::vector<T>() const { return {begin(), end()}; }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return heap_ ? heap_->data() : inline_.data(); }
  const T* data() const { return heap_ ? heap_->data() : inline_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  T& front() { return data()[0]; }
  const T& front() const { return data()[0]; }
  T& back() { return data()[size_ - 1]; }
  const T& back() const { return data()[size_ - 1]; }

  void resize(std::size_t size, T value = T{}) {
    if (size > kInline && !heap_) heap_ = std::make_unique<std::vector<T>>(begin(), end());
    if (heap_) heap_->resize(size);
    for (std::size_t i = size_; i < size; ++i) data()[i] = value;
    size_ = size;
  }
  void push_back(T value) { resize(size_ + 1, value); }
  void erase(T* position) {
    std::copy(position + 1, end(), position);
    resize(size_ - 1);
  }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    // With a predicate, the compiler compares these few words inline instead of calling memcmp.
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [](const T& x, const T& y) { return x == y; });
  }

 private:
  std::array<T, kInline> inline_{};
  std::size_t size_ = 0;
  std::unique_ptr<std::vector<T>> heap_;
};

}  // namespace infini::ops::inline triops_abi
