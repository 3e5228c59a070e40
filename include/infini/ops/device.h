#pragma once

#include <string>
#include <string_view>

namespace infini::ops::inline triops_abi {

// Where a tensor's memory is, and so where an operator runs. The default is the CPU.
class Device {
 public:
  // An open set: `TypeNamed` adds values.
  enum class Type : int { kCpu, kNvidia, kAmd };

  constexpr Device() = default;
  constexpr Device(Type type, int index = 0) : type_(type), index_(index) {}

  // The type called `name` ("cpu", "nvidia", "amd"). A new name makes a new type.
  static Type TypeNamed(std::string_view name);
  static std::string NameOf(Type type);

  constexpr Type type() const { return type_; }
  constexpr int index() const { return index_; }
  constexpr bool IsHost() const { return type_ == Type::kCpu; }

  // "nvidia:0"
  std::string ToString() const;

  friend constexpr bool operator==(const Device&, const Device&) = default;

 private:
  Type type_ = Type::kCpu;
  int index_ = 0;
};

}  // namespace infini::ops::inline triops_abi
