#include "deploy/translation.h"

#include <algorithm>
#include <ranges>

#include <ATen/ATen.h>

namespace keel::deploy {
namespace {

bool is_same_step(const Trace::Step& a, const Trace::Step& b) {
  return a.name == b.name && a.results == b.results &&
         std::ranges::equal(a.arguments, b.arguments, {}, &Trace::Argument::tensors,
                            &Trace::Argument::tensors);
}

// The steps that the outputs depend on.
std::vector<bool> live_steps(const Trace& trace) {
  std::vector<bool> is_needed(trace.values.size());
  for (const auto& [name, value] : trace.outputs) is_needed[value] = true;
  std::vector<bool> is_live(trace.steps.size());
  for (std::size_t i = is_live.size(); i-- > 0;) {
    const Trace::Step& step = trace.steps[i];
    is_live[i] = std::ranges::any_of(step.results, [&](std::size_t v) { return is_needed[v]; });
    if (!is_live[i]) continue;
    for (const Trace::Argument& argument : step.arguments) {
      for (const std::size_t value : argument.tensors) is_needed[value] = true;
    }
  }
  return is_live;
}

}  // namespace

class Translation {
 public:
  explicit Translation(std::span<const Trace> all) : traces(all), names_(all[0].values.size()) {
    for (const Trace& other : traces) {
      if (std::ranges::equal(other.steps, first().steps, is_same_step)) continue;
      const auto own = std::ranges::mismatch(first().steps, other.steps, is_same_step).in1;
      throw Untraceable(fmt::format("the input's shape decides which operators run, from {} on",
                                    own == first().steps.end() ? "the end" : own->name));
    }
  }

  Graph run(const SizeNamer& name_size) {
    for (const auto& [name, value] : first().inputs) {
      graph.add_input(port(name, value, name_size));
      define(value, name);
    }
    const std::vector<bool> is_live = live_steps(first());
    for (std::size_t step = 0; step < is_live.size(); ++step) {
      if (is_live[step] && !is_constant(step)) write(step);
    }
    for (const auto& [name, value] : first().outputs) {
      graph.add_output(port(name, value, name_size), name_of(value));
    }
    graph.prune();
    return std::move(graph);
  }

  const Trace& first() const { return traces.front(); }

  Readings read(const std::function<double(std::size_t trace)>& reading) const {
    Readings readings(traces.size());
    for (std::size_t i = 0; i < traces.size(); ++i) readings[i] = reading(i);
    return readings;
  }

  Sizes::Known size_of(std::size_t value, std::int64_t axis) {
    return {read([&](auto i) { return static_cast<double>(traces[i].values[value].shape[axis]); }),
            [=, this] { return graph.size_of(name_of(value), axis); }};
  }

  Name name_of(std::size_t value) {
    if (!names_[value].empty()) return names_[value];
    const Trace::Value& own = first().values[value];
    return is_same_everywhere(value) ? graph.constant(own.known, own.name) : made_of_sizes(value);
  }

  std::span<const Trace> traces;
  Graph graph;
  Sizes sizes{graph};

 private:
  bool is_same_everywhere(std::size_t value) const {
    const Trace::Value& own = first().values[value];
    return names_[value].empty() && std::ranges::all_of(traces, [&](const Trace& trace) {
             const at::Tensor& other = trace.values[value].known;
             return other.is_same(own.known) || other.equal(own.known);
           });
  }

  // The graph holds the results of such a step, and not the step.
  bool is_constant(std::size_t step) const {
    const std::vector<Trace::Argument>& arguments = first().steps[step].arguments;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const auto is_same = [&](const Trace& trace) {
        return trace.steps[step].arguments[i].plain == arguments[i].plain;
      };
      if (!std::ranges::all_of(traces, is_same)) return false;
      for (const std::size_t value : arguments[i].tensors) {
        if (!is_same_everywhere(value)) return false;
      }
    }
    return true;
  }

  void write(std::size_t step) {
    const Call call(*this, step);
    const Trace::Step& own = first().steps[step];
    const Operators::Writer* writer = Operators::all().find(own.name);
    if (!writer) call.refuse("");
    const Names names = (*writer)(call);
    for (std::size_t i = 0; i < names.size(); ++i) define(own.results.at(i), names[i]);
  }

  void define(std::size_t value, const Name& name) {
    names_[value] = name;
    for (std::int64_t axis = 0; axis < std::ssize(first().values[value].shape); ++axis) {
      sizes.note(size_of(value, axis));
    }
  }

  // A few numbers that the model has put into a tensor, such as a map's width and height.
  Name made_of_sizes(std::size_t value) {
    constexpr std::int64_t kMostNumbers = 64;
    const Trace::Value& own = first().values[value];
    const bool is_small =
        own.known.numel() <= kMostNumbers &&
        std::ranges::all_of(traces, [&](auto& t) { return t.values[value].shape == own.shape; });
    Names numbers;
    for (std::int64_t at = 0; at < own.known.numel(); ++at) {
      const auto reading = [&](std::size_t i) {
        return traces[i].values[value].known.flatten()[at].item<double>();
      };
      const auto number = is_small ? sizes.explain(read(reading), own.dtype) : std::nullopt;
      if (!number) throw Untraceable("it fills a tensor by the input's shape, outside of ATen");
      numbers.push_back(*number);
    }
    return names_[value] = graph.add("Reshape", {graph.concat(numbers), graph.integers(own.shape)});
  }

  Graph::Port port(const std::string& name, std::size_t value, const SizeNamer& name_size) {
    const Trace::Value& own = first().values[value];
    Graph::Port result{name, stored_type(own.dtype), {own.shape.begin(), own.shape.end()}};
    for (std::int64_t axis = 0; axis < std::ssize(own.shape); ++axis) {
      if (!is_fixed(size_of(value, axis).readings)) result.shape[axis] = name_size(name, axis);
    }
    return result;
  }

  /// Of the values that the graph computes.
  Names names_;
};

Call::Call(Translation& translation, std::size_t step)
    : graph(translation.graph), translation_(translation), step_(step) {}

const Trace::Step& Call::step(std::size_t trace) const {
  return translation_.traces[trace].steps[step_];
}

bool Call::has(std::size_t i) const {
  return i < argument_count() &&
         (!step().arguments[i].tensors.empty() || !step().arguments[i].plain.isNone());
}

const Trace::Value& Call::value(std::size_t i, std::size_t item) const {
  return translation_.first().values[step().arguments.at(i).tensors.at(item)];
}

const Trace::Value& Call::result() const { return translation_.first().values[step().results[0]]; }

Name Call::tensor(std::size_t i) const {
  return has(i) ? translation_.name_of(step().arguments[i].tensors.at(0)) : Name();
}

Name Call::as(std::size_t i, c10::ScalarType dtype) const {
  if (!has(i)) return {};
  if (is_tensor(i)) {
    return stored_type(value(i).dtype) == stored_type(dtype) ? tensor(i)
                                                             : graph.cast(tensor(i), dtype);
  }
  const auto reading = [&](std::size_t trace) {
    return step(trace).arguments[i].plain.toScalar().toDouble();
  };
  if (is_fixed(translation_.read(reading))) return graph.scalar(fixed(i).toScalar(), dtype);
  return graph.squeeze(explain(reading, dtype), {0});
}

Names Call::tensors(std::size_t i) const {
  Names names;
  for (const std::size_t own : step().arguments[i].tensors) {
    const Name name = translation_.name_of(own);
    const bool fits = stored_type(value(i, names.size()).dtype) == stored_type(result().dtype);
    names.push_back(fits ? name : graph.cast(name, result().dtype));
  }
  return names;
}

const c10::IValue& Call::fixed(std::size_t i) const {
  const c10::IValue& own = step().arguments.at(i).plain;
  for (std::size_t trace = 1; trace < translation_.traces.size(); ++trace) {
    if (step(trace).arguments[i].plain != own)
      refuse("with settings that follow the input's shape");
  }
  return own;
}

Name Call::explain(const std::function<double(std::size_t)>& reading, c10::ScalarType dtype) const {
  std::vector<Sizes::Known> nearest;
  for (std::int64_t axis = 0; is_tensor(0) && axis < rank(0); ++axis) {
    nearest.push_back(translation_.size_of(step().arguments[0].tensors[0], axis));
  }
  const Readings readings = translation_.read(reading);
  const std::optional<Name> name = translation_.sizes.explain(readings, dtype, nearest);
  if (!name) refuse(fmt::format("with a number that follows no size: {}", readings));
  return *name;
}

Name Call::number(std::size_t i) const {
  const auto reading = [&](std::size_t trace) {
    return step(trace).arguments[i].plain.toScalar().toDouble();
  };
  // A slice without an end has the largest int64 for it, which a double does not hold.
  return is_fixed(translation_.read(reading)) ? graph.integers({integer(i)})
                                              : explain(reading, at::kLong);
}

Names Call::numbers(std::size_t i) const {
  Names names(step().arguments[i].plain.toIntList().size());
  for (std::size_t at = 0; at < names.size(); ++at) {
    const auto reading = [&](std::size_t trace) {
      return static_cast<double>(step(trace).arguments[i].plain.toIntList().get(at));
    };
    names[at] = explain(reading, at::kLong);
  }
  return names;
}

Names Call::sizes_of(std::size_t i) const {
  Names names;
  for (std::int64_t axis = 0; axis < rank(i); ++axis) {
    const Sizes::Known size = translation_.size_of(step().arguments[i].tensors[0], axis);
    names.push_back(is_fixed(size.readings) ? graph.integers({value(i).shape[axis]})
                                            : size.compute());
  }
  return names;
}

Name Call::result_size(std::int64_t axis, std::size_t item) const {
  const Readings readings = translation_.size_of(step().results[item], axis).readings;
  return explain([&](std::size_t trace) { return readings[trace]; }, at::kLong);
}

void Call::refuse(std::string_view what) const {
  throw Untraceable(
      fmt::format("Keel has no ONNX form of {}{}{}", step().name, what.empty() ? "" : " ", what));
}

const Operators& Operators::all() {
  static const Operators operators = [] {
    Operators made;
    for (const auto add :
         {add_arithmetic, add_reductions, add_movements, add_layers, add_box_operators})
      add(made);
    return made;
  }();
  return operators;
}

const Operators::Writer* Operators::find(const std::string& name) const {
  const auto found = writers_.find(name);
  return found == writers_.end() ? nullptr : &found->second;
}

Graph translate(std::span<const Trace> traces, const SizeNamer& name_size) {
  return Translation(traces).run(name_size);
}

}  // namespace keel::deploy
