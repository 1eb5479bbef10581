#include "runtime/config/python/conversion.h"

#include <cmath>

#include "runtime/config/imported_types.h"
#include "runtime/config/python/containers.h"
#include "runtime/config/python/token_stream.h"
#include "runtime/config/sections.h"
#include "runtime/config/variables.h"
#include "runtime/core/text.h"

namespace keel::python {
namespace {

// A class becomes its name. Anywhere else an import is likely a constant, and its name would pass
// for its value. `key` is empty for an item of a list.
void check_place_of_import(const Value& value, std::string_view key, int depth) {
  const bool is_helper_variable = depth == 1 && !key.empty() && !is_section(key);
  if (!value.imported() || takes_a_class(key) || is_helper_variable) return;
  throw Problem("{} is only a name here, so it can be a `type`, but not this value\n{}",
                describe(value), kHowToConvert);
}

class TreeMaker {
 public:
  TreeMaker(Heap& heap, const Value& bases) : heap_(heap), bases_(bases) {}

  Node make(const Value& value, const Origin& outer, int depth, std::string_view key = {}) {
    const Origin& origin = value.origin ? *value.origin : outer;
    try {
      heap_.spend(2);
      check_place_of_import(value, key, depth);
      return std::visit(
          [&](const auto& data) { return Node{convert(data, origin, depth), origin}; }, value.data);
    } catch (const Problem& problem) {
      throw InputError("{}: {}", origin.text(), problem.what());
    }
  }

 private:
  using Data = decltype(Node::value);

  template <class Scalar>
  Data convert(const Scalar& scalar, const Origin& /*origin*/, int /*depth*/) {
    if constexpr (std::is_same_v<Scalar, double>) {
      if (std::isnan(scalar)) throw Problem("a config cannot hold NaN");
    }
    return scalar;
  }

  Data convert(std::string_view text, const Origin& /*origin*/, int /*depth*/) {
    heap_.spend_on_text(text.size());
    return escape_variables(text);
  }

  Data convert(Sequence* sequence, const Origin& origin, int depth) {
    Node::List list;
    for (const Value& item : sequence->items) list.push_back(make(item, origin, deeper(depth)));
    return list;
  }

  Data convert(Dict* dict, const Origin& origin, int depth) {
    Node::Map map;
    for (const auto& [name, entry] : dict->entries) {
      if (name == "<<") throw Problem("a key cannot be '<<', which YAML reserves");
      heap_.spend_on_text(name.size() + map.size() * (1 + name.size() / 64) / 8);
      map[name] = make(entry.value, origin, deeper(depth), name);
    }
    return map;
  }

  Data convert(const Deferred& later, const Origin& origin, int depth) {
    heap_.spend_on_text(later.text.size());
    if (later.kind != Deferred::Kind::reference) return std::string(later.text);
    Value value = bases_;
    for (const std::string_view key : split(later.text, '.')) {
      value = get_item(heap_, {&as_dict(value)}, {key});
    }
    return make(value, origin, deeper(depth)).value;
  }

  Heap& heap_;
  const Value& bases_;
};

}  // namespace

Value to_value(Heap& heap, const Node& node) {
  const auto convert = [&]<class T>(const T& data) -> Value {
    if constexpr (std::is_same_v<T, std::string>) {
      auto text = unescape_variables(data);
      return text ? heap.text(*std::move(text)) : Value{Deferred{Deferred::Kind::variable, data}};
    } else if constexpr (std::is_same_v<T, Node::List>) {
      Values items;
      for (const Node& item : data) items.push_back(to_value(heap, item));
      return heap.sequence(Sequence::Kind::inherited, std::move(items));
    } else if constexpr (std::is_same_v<T, Node::Map>) {
      const Value dict = heap.dict();
      for (const auto& [key, item] : data) set_key(heap, *dict.dict(), {key}, to_value(heap, item));
      dict.dict()->inherited = true;  // Only now, so that its lists were not copied again.
      return dict;
    } else {
      return {data};
    }
  };
  return {std::visit(convert, node.value).data, &node.origin};
}

Node to_node(Heap& heap, const Value& value, const Value& bases, const Origin& origin) {
  return TreeMaker(heap, bases).make(value, origin, 0);
}

}  // namespace keel::python
