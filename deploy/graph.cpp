#include "deploy/graph.h"

#include <algorithm>
#include <ranges>
#include <set>

#include <ATen/ATen.h>

namespace keel::deploy {

c10::ScalarType stored_type(c10::ScalarType dtype) {
  return c10::isFloatingType(dtype) ? c10::kFloat : dtype;
}

Names Graph::add_many(const std::string& type, const Names& inputs, const Attributes& attributes,
                      std::size_t count) {
  std::string key = fmt::format("{} {}", type, inputs);
  for (const auto& [name, attribute] : attributes) {
    const auto text_of = []<class T>(const T& value) {
      if constexpr (std::is_enum_v<T>) {
        return std::string(c10::toString(value));
      } else {
        return fmt::format("{}", value);
      }
    };
    key += name + std::visit(text_of, attribute);
  }
  Names& outputs = made_[key];
  if (!outputs.empty()) return outputs;
  for (std::size_t i = 0; i < count; ++i) {
    outputs.push_back(fmt::format("{}_{}{}", type, nodes_.size(), std::string(i, '+')));
  }
  nodes_.push_back({type, inputs, attributes, outputs});
  return outputs;
}

void Graph::add_output(Port port, const Name& source) {
  nodes_.push_back({"Identity", {source}, {}, {port.name}});
  outputs_.push_back(std::move(port));
}

Name Graph::constant(const at::Tensor& tensor, Name name) {
  constexpr std::int64_t kSmall = 16;
  const at::Tensor stored = tensor.detach().to(stored_type(tensor.scalar_type())).contiguous();
  if (name.empty()) name = fmt::format("constant_{}", constants_.size());
  if (stored.numel() <= kSmall) {
    const std::string_view bytes(static_cast<const char*>(stored.const_data_ptr()),
                                 stored.nbytes());
    const std::string key =
        fmt::format("{} {} {}", c10::toString(stored.scalar_type()), stored.sizes(), bytes);
    name = made_.try_emplace(key, Names{name}).first->second.front();
  }
  constants_.try_emplace(name, stored);
  return name;
}

Name Graph::integers(const Integers& values) { return constant(at::tensor(values, at::kLong)); }

Name Graph::scalar(const c10::Scalar& value, c10::ScalarType dtype) {
  return constant(at::scalar_tensor(value, dtype));
}

Name Graph::cast(const Name& x, c10::ScalarType dtype) {
  return add("Cast", {x}, {{"to", stored_type(dtype)}});
}

Name Graph::size_of(const Name& x, std::int64_t axis) {
  return add("Gather", {add("Shape", {x}), integers({axis})});
}

Name Graph::concat(const Names& parts, std::int64_t axis) {
  if (parts.size() == 1) return parts.front();
  if (parts.empty()) return integers({});
  std::vector<at::Tensor> tensors;
  for (const Name& part : parts) {
    if (!constants_.contains(part)) return add("Concat", parts, {{"axis", axis}});
    tensors.push_back(constants_.at(part));
  }
  return constant(at::cat(tensors, axis));
}

Name Graph::count_to(const Name& count) {
  return add("Range", {scalar(0, at::kLong), squeeze(count, {0}), scalar(1, at::kLong)});
}

const Graph::Node* Graph::source_of(const Name& name) const {
  const auto found = std::ranges::find(nodes_, name, [](const Node& n) { return n.outputs[0]; });
  return found == nodes_.end() ? nullptr : &*found;
}

void Graph::prune() {
  std::set<Name> needed;
  for (const Port& output : outputs_) needed.insert(output.name);
  const auto is_needed = [&](const Node& node) {
    return std::ranges::any_of(node.outputs, [&](const Name& n) { return needed.contains(n); });
  };
  for (const Node& node : nodes_ | std::views::reverse) {
    if (is_needed(node)) needed.insert(node.inputs.begin(), node.inputs.end());
  }
  std::erase_if(nodes_, std::not_fn(is_needed));
  std::erase_if(constants_, [&](const auto& entry) { return !needed.contains(entry.first); });
  made_.clear();
}

}  // namespace keel::deploy
