#pragma once

// Radix selection in rows that several blocks share.

#include <cstdint>

#include "gpu/sort/bracket.h"
#include "gpu/sort/rows.h"

namespace infini::ops::TRIOPS_VENDOR {

inline constexpr unsigned kSearchThreads = 512;

// What is known of a row.
template <class Key>
struct Finding {
  Bracket<Key, Long> bracket;
  Long inverted_index;  // Of the first key inside the bracket, or 0 while none was seen.
  unsigned arrived;
};

template <class Word>
class Search {
 public:
  using Key = KeyOf<Word>;

  Search(const Ranking& ranking, core::Workspace& workspace);

  // How many blocks share a row.
  unsigned chunks() const { return chunks_; }
  Finding<Key>* findings(const core::Context& context) const { return findings_.In(context); }

  // Gives each row a bracket around `goal` that is tight for `room`.
  void Narrow(const core::Context& context, const Data& data, Goal goal, std::int64_t room) const;

  // Writes the first element inside each row's bracket to the outputs.
  void Find(const core::Context& context, const Data& data) const;

 private:
  Rows rows_;
  OrderOf<Word> order_;
  unsigned chunks_;
  core::Workspace::Part<Finding<Key>> findings_;
  core::Workspace::Part<Census<Key, Long>> censuses_;  // Behind the findings, if rows are shared.
};

}  // namespace infini::ops::TRIOPS_VENDOR
