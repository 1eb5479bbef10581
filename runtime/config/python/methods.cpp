#include "runtime/config/python/methods.h"

#include <algorithm>

#include "runtime/config/python/containers.h"
#include "runtime/config/python/formatting.h"
#include "runtime/config/python/merging.h"
#include "runtime/config/python/operators.h"
#include "runtime/config/python/scanner.h"

namespace keel::python {
namespace {

constexpr std::string_view kSpaces = " \t\n\r\f\v";

namespace of_dict {

Value update(const Call& call) {
  if (call.positional.size() > 1) throw Problem("update() takes at most one value without a name");
  const Value changes = call.heap.dict();
  for (const Value& other : call.positional) python::update(call.heap, *changes.dict(), other);
  python::update(call.heap, *changes.dict(), call.keywords);
  Dict& self = *call.self.dict();
  if (call.is_lazy && self.inherited) refuse_ignored_delete(call.heap, self, *changes.dict());
  python::update(call.heap, self, changes);
  return {};
}

Value merge(const Call& call) {
  if (!call.self.dict()->inherited) {
    throw Problem("only a dict from a base has merge()\nThis is a plain dict, so use update().");
  }
  merge_dict(call.heap, call.self, call.bind(1, {"other"}).front());
  return {};
}

// `get`, `setdefault` and `pop`.
Value look_up(const Call& call) {
  const Values arguments = call.bind(1, {"key", "default"});
  const Value* found = find_key(call.heap, *call.self.dict(), arguments[0]);
  const Value result = found ? *found : arguments[1];
  if (call.name == "setdefault" && !found) {
    set_item(call.heap, call.self, arguments[0], result);
    return get_item(call.heap, call.self, arguments[0]);
  }
  const bool has_default = call.positional.size() > 1 || call.self.dict()->inherited;
  if (call.name == "pop" && (found || !has_default)) {
    delete_item(call.heap, call.self, arguments[0]);
  }
  return result;
}

// `keys`, `values` and `items`.
Value view(const Call& call) {
  call.bind(0, {});
  Values items;
  for (const auto& [name, entry] : call.self.dict()->entries) {
    const Value& single = call.name == "keys" ? entry.key : entry.value;
    items.push_back(call.name == "items" ? call.heap.tuple({entry.key, entry.value}) : single);
  }
  return call.heap.list(std::move(items));
}

Value copy(const Call& call) {
  call.bind(0, {});
  if (call.name == "deepcopy") return deep_copy(call.heap, call.self);
  const Value result = call.heap.dict(call.self.dict()->inherited);
  python::update(call.heap, *result.dict(), call.self);
  return result;
}

Value clear(const Call& call) {
  call.bind(0, {});
  call.self.dict()->entries = {};
  return {};
}

}  // namespace of_dict

namespace of_list {

Value append(const Call& call) {
  const Values added =
      call.name == "append" ? Values{call.only()} : items_of(call.heap, call.only());
  Values& items = mutable_items(call.self);
  items.insert(items.end(), added.begin(), added.end());
  return {};
}

Value insert(const Call& call) {
  const Values arguments = call.bind(2, {"index", "object"});
  const Value index{as_integer(arguments[0])};
  set_slice(call.heap, call.self, {index, index, {}}, call.heap.list({arguments[1]}));
  return {};
}

Value pop(const Call& call) {
  Value index = call.bind(0, {"index"}).front();
  if (index.is_none()) index = {std::int64_t{-1}};
  const Value item = get_item(call.heap, call.self, index);
  delete_item(call.heap, call.self, index);
  return item;
}

// `count`, `index` and `remove`.
Value search(const Call& call) {
  const Value wanted = call.only();
  const Values& items = call.self.sequence()->items;
  const auto matches = [&](const Value& item) { return compare(call.heap, "==", item, wanted); };
  if (call.name == "count") return {std::ranges::count_if(items, matches)};
  const std::int64_t position = std::ranges::find_if(items, matches) - items.begin();
  if (position == std::ssize(items)) throw Problem("{} is not in the list", describe(wanted));
  if (call.name == "index") return {position};
  delete_item(call.heap, call.self, {position});
  return {};
}

Value copy(const Call& call) {
  call.bind(0, {});
  return call.heap.list(mutable_items(call.self));
}

Value clear(const Call& call) {
  call.bind(0, {});
  mutable_items(call.self).clear();
  return {};
}

Value reverse(const Call& call) {
  call.bind(0, {});
  call.heap.spend(mutable_items(call.self).size());
  std::ranges::reverse(mutable_items(call.self));
  return {};
}

Value sort(const Call& call) {
  sort_values(call.heap, mutable_items(call.self), is_true(call.bind(0, {"reverse"}).front()));
  return {};
}

}  // namespace of_list

namespace of_text {

Value joined(Heap& heap, const Values& parts, std::string_view separator) {
  std::string text;
  for (const Value& part : parts) {
    heap.spend_on_text(separator.size() + as_text(part).size());
    text.append(&part == parts.data() ? "" : separator).append(as_text(part));
  }
  return heap.text(std::move(text));
}

// Splits the text at `separator`, or at runs of white space if that is None.
Values pieces(const Call& call, const Value& separator, const Value& most) {
  std::string_view rest = as_text(call.self);
  const bool at_spaces = separator.is_none();
  if (!at_spaces && as_text(separator).empty()) throw Problem("the text to look for is empty");
  call.heap.spend_on_text(rest.size());
  Values parts;
  for (std::int64_t left = most.is_none() ? -1 : as_integer(most);; left -= left > 0 ? 1 : 0) {
    if (at_spaces) rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
    const auto end =
        at_spaces ? rest.find_first_of(kSpaces) : find_text(call.heap, rest, as_text(separator));
    if (left == 0 || end == std::string_view::npos) break;
    call.heap.spend(1);
    parts.push_back({rest.substr(0, end)});
    rest.remove_prefix(end + (at_spaces ? 1 : as_text(separator).size()));
  }
  if (!at_spaces || !rest.empty()) parts.push_back({rest});
  return parts;
}

Value format(const Call& call) {
  return call.heap.text(
      format_fields(call.heap, as_text(call.self), call.positional, call.keywords));
}

Value join(const Call& call) {
  return joined(call.heap, items_of(call.heap, call.only()), as_text(call.self));
}

Value split(const Call& call) {
  const Values arguments = call.bind(0, {"sep", "maxsplit"});
  return call.heap.list(pieces(call, arguments[0], arguments[1]));
}

Value replace(const Call& call) {
  const Values arguments = call.bind(2, {"old", "new", "count"});
  const Values parts = pieces(call, {as_text(arguments[0])}, arguments[2]);
  return joined(call.heap, parts, as_text(arguments[1]));
}

// `strip`, `lstrip` and `rstrip`.
Value strip(const Call& call) {
  const Value given = call.bind(0, {"chars"}).front();
  const auto is_kept = [&](const Value& character) {
    return !compare(call.heap, "in", character, given.is_none() ? Value{kSpaces} : given);
  };
  Values kept = items_of(call.heap, call.self);
  while (call.name != "lstrip" && !kept.empty() && !is_kept(kept.back())) kept.pop_back();
  if (call.name != "rstrip") kept.erase(kept.begin(), std::ranges::find_if(kept, is_kept));
  return joined(call.heap, kept, "");
}

Value change_case(const Call& call) {
  call.bind(0, {});
  std::string text(as_text(call.self));
  if (!std::ranges::all_of(text, is_ascii)) throw Problem("{}() supports only ASCII", call.name);
  for (char& c : text) {
    c = static_cast<char>(call.name == "lower" ? std::tolower(c) : std::toupper(c));
  }
  return call.heap.text(std::move(text));
}

Value has_affix(const Call& call) {
  const Value given = call.only();
  const std::string_view text = as_text(call.self);
  return {std::ranges::any_of(
      given.sequence() ? items_of(call.heap, given) : Values{given}, [&](const Value& value) {
        const std::string_view affix = as_text(value);
        call.heap.spend_on_text(affix.size());
        return call.name == "startswith" ? text.starts_with(affix) : text.ends_with(affix);
      })};
}

}  // namespace of_text

}  // namespace

const Named<Function>& methods_of(const Value& object) {
  static const Named<Function> dict{
      {"update", of_dict::update},      {"get", of_dict::look_up}, {"pop", of_dict::look_up},
      {"setdefault", of_dict::look_up}, {"keys", of_dict::view},   {"values", of_dict::view},
      {"items", of_dict::view},         {"copy", of_dict::copy},   {"deepcopy", of_dict::copy},
      {"clear", of_dict::clear},        {"merge", of_dict::merge}};
  static const Named<Function> list{
      {"append", of_list::append}, {"extend", of_list::append}, {"insert", of_list::insert},
      {"pop", of_list::pop},       {"remove", of_list::search}, {"index", of_list::search},
      {"count", of_list::search},  {"copy", of_list::copy},     {"reverse", of_list::reverse},
      {"sort", of_list::sort},     {"clear", of_list::clear}};
  static const Named<Function> text{
      {"format", of_text::format},     {"join", of_text::join},
      {"split", of_text::split},       {"replace", of_text::replace},
      {"strip", of_text::strip},       {"lstrip", of_text::strip},
      {"rstrip", of_text::strip},      {"lower", of_text::change_case},
      {"upper", of_text::change_case}, {"startswith", of_text::has_affix},
      {"endswith", of_text::has_affix}};
  if (object.dict()) return dict;
  if (object.sequence()) return list;
  if (object.get_if<std::string_view>()) return text;
  fail_type(object, "a dict, list or text before the method");
}

}  // namespace keel::python
