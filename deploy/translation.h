// Turns the traces of one function into a graph that holds for all of them.
#pragma once

#include <map>
#include <span>

#include "deploy/sizes.h"
#include "deploy/trace.h"

namespace keel::deploy {

class Translation;

/// One step of the traces, as the code that writes it into the graph sees it. Arguments go by their
/// places in the operator's schema. What cannot be written throws Untraceable.
class Call {
 public:
  Call(Translation& translation, std::size_t step);

  Graph& graph;

  std::size_t argument_count() const { return step().arguments.size(); }
  bool has(std::size_t i) const;
  bool is_tensor(std::size_t i) const { return has(i) && !step().arguments[i].tensors.empty(); }

  /// An empty name if the argument is none.
  Name tensor(std::size_t i) const;
  /// A tensor or a number, as a tensor of that type.
  Name as(std::size_t i, c10::ScalarType dtype) const;
  Name as_result(std::size_t i) const { return as(i, result().dtype); }
  /// A list of tensors, each of the result's type.
  Names tensors(std::size_t i) const;
  /// The first trace's view of a tensor, or of one in a list.
  const Trace::Value& value(std::size_t i, std::size_t item = 0) const;
  const Trace::Value& result() const;
  std::size_t result_count() const { return step().results.size(); }
  std::int64_t rank(std::size_t i) const { return std::ssize(value(i).shape); }

  /// An argument that is no tensor, and must be the same in all traces.
  const c10::IValue& fixed(std::size_t i) const;
  std::int64_t integer(std::size_t i) const { return fixed(i).toInt(); }
  Integers integers(std::size_t i) const { return fixed(i).toIntVector(); }
  double real(std::size_t i) const { return fixed(i).toScalar().toDouble(); }
  bool flag(std::size_t i) const { return fixed(i).toBool(); }
  /// An axis of the first argument, counted from the front.
  std::int64_t axis(std::size_t i) const { return (integer(i) + rank(0)) % rank(0); }
  /// Whether the first trace has a number in that argument that is not whole.
  bool is_real(std::size_t i) const { return step().arguments[i].plain.isDouble(); }

  /// Whole numbers that may differ between the traces, each as [1] int64.
  Name number(std::size_t i) const;
  Names numbers(std::size_t i) const;
  Names sizes_of(std::size_t i) const;
  Name result_size(std::int64_t axis, std::size_t item = 0) const;

  [[noreturn]] void refuse(std::string_view what) const;

 private:
  const Trace::Step& step(std::size_t trace = 0) const;
  Name explain(const std::function<double(std::size_t trace)>& reading,
               c10::ScalarType dtype) const;

  Translation& translation_;
  std::size_t step_;
};

/// The code that writes each operator, by the operator's name. It returns a name for each result.
class Operators {
 public:
  using Writer = std::function<Names(const Call&)>;

  /// All that Keel can write.
  static const Operators& all();

  /// `write` may return one name. A name without a namespace is ATen's.
  void add(std::initializer_list<std::string_view> names, auto write) {
    for (const std::string_view name : names) {
      writers_[fmt::format("{}{}", name.starts_with("keel::") ? "" : "aten::", name)] =
          [write](const Call& call) { return Names{write(call)}; };
    }
  }
  const Writer* find(const std::string& name) const;

 private:
  std::map<std::string, Writer> writers_;
};

void add_arithmetic(Operators& operators);
void add_reductions(Operators& operators);
void add_movements(Operators& operators);
void add_layers(Operators& operators);
void add_box_operators(Operators& operators);

/// A size of an input or output that differs between the traces is named by `name_size`.
using SizeNamer = std::function<std::string(const std::string& port, std::size_t axis)>;
Graph translate(std::span<const Trace> traces, const SizeNamer& name_size);

}  // namespace keel::deploy
