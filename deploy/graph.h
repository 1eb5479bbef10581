// A graph of ONNX's operators, while it is built.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "runtime/core/tensors.h"

namespace keel::deploy {

inline constexpr int kOpset = 17;

/// The name of a tensor in a graph. An empty one stands for an input that is left out.
using Name = std::string;
using Names = std::vector<Name>;
using Integers = std::vector<std::int64_t>;

using Attribute = std::variant<std::int64_t, double, std::string, Integers, c10::ScalarType>;
using Attributes = Named<Attribute>;

/// A graph has no float64, which few runtimes compute in.
c10::ScalarType stored_type(c10::ScalarType dtype);

class Graph {
 public:
  struct Node {
    std::string type;
    Names inputs;
    Attributes attributes;
    Names outputs;
  };
  /// An input or an output. Each of its sizes is a number, or the name of one that varies.
  struct Port {
    Name name;
    c10::ScalarType dtype;
    std::vector<std::variant<std::int64_t, std::string>> shape;
  };

  /// Adds a node with `count` outputs, unless the graph has the same one already.
  Names add_many(const std::string& type, const Names& inputs, const Attributes& attributes,
                 std::size_t count);
  Name add(const std::string& type, const Names& inputs, const Attributes& attributes = {}) {
    return add_many(type, inputs, attributes, 1).front();
  }
  void add_input(Port port) { inputs_.push_back(std::move(port)); }
  void add_output(Port port, const Name& source);

  Name constant(const at::Tensor& tensor, Name name = {});
  Name integers(const Integers& values);
  Name scalar(const c10::Scalar& value, c10::ScalarType dtype = c10::kFloat);

  Name cast(const Name& x, c10::ScalarType dtype);
  /// The size of one axis, as [1] int64.
  Name size_of(const Name& x, std::int64_t axis);
  Name concat(const Names& parts, std::int64_t axis = 0);
  Name unsqueeze(const Name& x, const Integers& axes) {
    return add("Unsqueeze", {x, integers(axes)});
  }
  Name squeeze(const Name& x, const Integers& axes) { return add("Squeeze", {x, integers(axes)}); }
  /// `start` and `end` are [1] int64.
  Name slice(const Name& x, std::int64_t axis, const Name& start, const Name& end) {
    return add("Slice", {x, start, end, integers({axis})});
  }
  /// 0, 1 and so on, for a `count` of [1] int64.
  Name count_to(const Name& count);
  /// A tensor of that shape, full of `value`.
  Name fill(const Name& value, const Name& shape) { return add("Expand", {value, shape}); }

  /// The node that computes `name`, or null. Adding a node invalidates it.
  const Node* source_of(const Name& name) const;
  /// Removes what no output needs.
  void prune();

  const std::vector<Node>& nodes() const { return nodes_; }
  const TensorMap& constants() const { return constants_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

 private:
  std::vector<Node> nodes_;
  TensorMap constants_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  /// The nodes and the small constants, by a text that says all about them.
  std::map<std::string, Names> made_;
};

}  // namespace keel::deploy
