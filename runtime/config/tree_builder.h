#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/config/node.h"

namespace keel {

/// Assembles a tree from a parser's events. It refuses duplicate keys and enforces the limits on
/// size, for every format alike.
class TreeBuilder {
 public:
  bool expects_key() const;
  void add_key(std::string key, const Origin& origin);
  void add_value(Node value);
  /// Starts an empty list or mapping, which takes the events up to the matching `close`.
  void open(Node container);
  /// The container being filled.
  Node& innermost() { return open_.back().container; }
  void close();

  Node finish() && { return std::move(root_); }

 private:
  struct Level {
    Node container;
    std::optional<std::string> key{};
    Origin key_origin{};
  };

  void admit(const Node& value);
  void attach(Node value);

  std::vector<Level> open_;
  Node root_;
  SizeBudget budget_;
};

}  // namespace keel
