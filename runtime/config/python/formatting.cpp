#include "runtime/config/python/formatting.h"

#include <algorithm>

#include "runtime/config/python/containers.h"
#include "runtime/core/text.h"

namespace keel::python {
namespace {

constexpr auto kNowhere = std::string_view::npos;

std::string quoted_text(std::string_view text) {
  constexpr std::string_view kSpecial = "\\\n\r\t";
  const char quote = text.find('\'') != kNowhere && text.find('"') == kNowhere ? '"' : '\'';
  std::string result;
  for (const char c : text) {
    const auto special = kSpecial.find(c);
    if (special != kNowhere || c == quote) result += '\\';
    result += special == kNowhere ? c : "\\nrt"[special];
  }
  return quote + printable(result) + quote;
}

std::string representation(Heap& heap, const Value& value, int depth = 0) {
  std::string text;
  std::vector<std::string> parts;
  if (const auto* string = value.get_if<std::string_view>()) {
    text = quoted_text(*string);
  } else if (const auto* whole = value.get_if<std::int64_t>()) {
    text = std::to_string(*whole);
  } else if (const auto* real = value.get_if<double>()) {
    text = fmt::to_string(*real);
    if (text.find_first_of(".en") == std::string::npos) text += ".0";
  } else if (const Dict* dict = value.dict()) {
    for (const auto& [name, entry] : dict->entries) {
      parts.push_back(representation(heap, entry.key) + ": " +
                      representation(heap, entry.value, deeper(depth)));
    }
    text = fmt::format("{{{}}}", fmt::join(parts, ", "));
  } else if (const Sequence* sequence = value.sequence()) {
    if (sequence->kind == Sequence::Kind::inherited) {
      throw Problem("a base's list or tuple cannot be made text\nPut it in list() or tuple().");
    }
    for (const Value& item : sequence->items) {
      parts.push_back(representation(heap, item, deeper(depth)));
    }
    text = sequence->kind == Sequence::Kind::list
               ? fmt::format("[{}]", fmt::join(parts, ", "))
               : fmt::format("({}{})", fmt::join(parts, ", "), parts.size() == 1 ? "," : "");
  } else {
    if (value.get_if<Deferred>()) fail_type(value, "a value");
    text = describe(value);
  }
  heap.spend_on_text(text.size());
  return text;
}

// Whether `format` has only what fmt and Python read alike, and a width and precision below 1000.
bool is_common_format(std::string_view format) {
  if (format.size() > 1 && std::string_view("<^>").find(format[1]) != kNowhere) {
    if (format[0] == '{' || format[0] == '}') return false;
    format.remove_prefix(1);
  }
  const auto is_digit = [](char c, bool /*unused*/) { return c >= '0' && c <= '9'; };
  return format.find_first_not_of("<^>+- .0123456789sdxXobeEfFgG") == kNowhere &&
         std::search_n(format.begin(), format.end(), 4, true, is_digit) == format.end();
}

std::string formatted(Heap& heap, const Value& value, std::string_view format) {
  if (format.empty()) return to_text(heap, value);
  const auto with = [&](const auto& argument) {
    std::string text = fmt::format(fmt::runtime(fmt::format("{{:{}}}", format)), argument);
    heap.spend_on_text(text.size());
    return text;
  };
  try {
    if (is_common_format(format)) {
      if (const auto* text = value.get_if<std::string_view>()) return with(*text);
      if (std::string_view("eEfFgG").find(format.back()) != kNowhere) return with(as_number(value));
      if (!value.get_if<double>()) return with(as_integer(value));
      const bool only_aligns =
          format.find_first_of("<^>") == 0 && parse_number<unsigned>(format.substr(1));
      if (only_aligns) return with(to_text(heap, value));
    }
  } catch (const fmt::format_error& error) {
    throw Problem("the format '{:.40}' does not suit {}: {}", format, describe(value),
                  error.what());
  }
  throw Problem("the format '{:.40}' is not supported for {}\nUse one such as 03d, .2f or >8.",
                format, describe(value));
}

class FieldFormatter {
 public:
  FieldFormatter(Heap& heap, const Values& positional, const Value& keywords)
      : heap_(heap), positional_(positional), keywords_(keywords) {}

  std::string expand(std::string_view pattern, int depth) {
    heap_.spend_on_text(pattern.size());
    std::string result;
    while (!pattern.empty()) {
      std::size_t length = pattern.starts_with("{{") || pattern.starts_with("}}") ? 2 : 1;
      if (length == 1 && (pattern[0] == '{' || pattern[0] == '}')) {
        length = field_length(pattern);
        result += field(pattern.substr(1, length - 2), depth);
      } else {
        result += pattern[0];
      }
      pattern.remove_prefix(length);
    }
    return result;
  }

 private:
  static std::size_t field_length(std::string_view pattern) {
    int open = 0;
    for (std::size_t i = 0; i < pattern.size() && open >= 0; ++i) {
      if (pattern[i] == '{') ++open;
      if (pattern[i] == '}' && --open == 0) return i + 1;
    }
    throw Problem("the text to format has an unmatched brace\nFor the character, write two.");
  }

  std::string field(std::string_view text, int depth) {
    const std::string_view head = text.substr(0, text.find(':'));
    const std::string_view name = head.substr(0, head.find('!'));
    const std::string_view conversion = head.substr(name.size());
    Value value = argument(name);
    if (conversion == "!r" || conversion == "!s") {
      value = heap_.text(conversion == "!r" ? representation(heap_, value) : to_text(heap_, value));
    } else if (!conversion.empty()) {
      throw Problem("the conversion '{:.40}' is not supported\nUse !r or !s.", conversion);
    }
    const std::string_view format = text.substr(std::min(head.size() + 1, text.size()));
    return formatted(heap_, value, expand(format, deeper(depth)));
  }

  Value argument(std::string_view name) {
    const auto index = name.empty() ? std::optional(next_++) : parse_number<std::size_t>(name);
    if (!index) return get_item(heap_, keywords_, {name});
    if (*index < positional_.size()) return positional_[*index];
    throw Problem("the text to format has more fields than its {} values", positional_.size());
  }

  Heap& heap_;
  const Values& positional_;
  const Value& keywords_;
  std::size_t next_ = 0;
};

// `options` is what stands between the `%` and `type`.
std::string percent_field(Heap& heap, Value value, std::string_view options, char type) {
  const bool left = options.starts_with('-');
  std::string format(options.substr(left ? 1 : 0));
  if (type == 's' || type == 'r') {
    value = heap.text(type == 's' ? to_text(heap, value) : representation(heap, value));
    return formatted(heap, value, (left ? "<" : ">") + format);
  }
  if (type == 'd' || type == 'i') {
    type = 'd';
    if (!value.integer()) value = {truncated(as_number(value))};
  }
  return formatted(heap, value, (left ? "<" : "") + format + type);
}

}  // namespace

std::string to_text(Heap& heap, const Value& value) {
  const auto* text = value.get_if<std::string_view>();
  if (!text) return representation(heap, value);
  heap.spend(text->size() / 32);
  return std::string(*text);
}

std::string format_fields(Heap& heap, std::string_view pattern, const Values& positional,
                          const Value& keywords) {
  return FieldFormatter(heap, positional, keywords).expand(pattern, 0);
}

std::string format_percent(Heap& heap, std::string_view pattern, const Value& arguments) {
  const bool several = arguments.sequence() && arguments.sequence()->kind != Sequence::Kind::list;
  const Values values = several ? items_of(heap, arguments) : Values{arguments};
  heap.spend_on_text(pattern.size());
  std::string result;
  std::size_t used = 0;
  for (auto start = pattern.find('%'); start != kNowhere; start = pattern.find('%')) {
    const auto end = pattern.find_first_not_of("+- .0123456789", start + 1);
    if (end == kNowhere) throw Problem("the text to format ends within a % field");
    result += pattern.substr(0, start);
    if (pattern[end] == '%') {
      result += '%';
    } else if (used++ < values.size()) {
      const std::string_view options = pattern.substr(start + 1, end - start - 1);
      result += percent_field(heap, values[used - 1], options, pattern[end]);
    }
    pattern.remove_prefix(end + 1);
  }
  if (used != values.size()) {
    throw Problem("the text to format has {} fields, and is given {} values", used, values.size());
  }
  return result.append(pattern);
}

std::size_t find_text(Heap& heap, std::string_view text, std::string_view part) {
  for (std::size_t at = 0; at + part.size() <= text.size(); ++at) {
    if (at % 32 == 0) heap.spend(1 + part.size());
    if (text.substr(at).starts_with(part)) return at;
  }
  return kNowhere;
}

}  // namespace keel::python
