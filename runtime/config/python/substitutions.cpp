#include "runtime/config/python/substitutions.h"

#include <cstdlib>

#include "runtime/core/files.h"
#include "runtime/core/text.h"

namespace keel::python {
namespace {

constexpr std::size_t kMaxLength = 1024;

// What is between the `{{` that comes next and its `}}`, or else nothing.
std::string_view braced(const Scanner& scanner) {
  const std::string_view text = scanner.rest().substr(0, kMaxLength);
  if (!text.starts_with("{{") || text.starts_with("{{{")) return {};
  const auto end = text.find("}}");
  return end == std::string_view::npos ? std::string_view() : text.substr(2, end - 2);
}

std::optional<std::string> part_of_path(std::string_view name, const fs::path& path) {
  if (name == "fileDirname") return fs::absolute(path).lexically_normal().parent_path().string();
  if (name == "fileBasename") return path.filename().string();
  if (name == "fileBasenameNoExtension") return path.stem().string();
  if (name == "fileExtname") return path.extension().string();
  return std::nullopt;
}

std::optional<std::string> from_environment(std::string_view text, const Scanner& scanner) {
  if (text.starts_with('\'') || text.starts_with('"')) text.remove_prefix(1);
  if (text.ends_with('\'') || text.ends_with('"')) text.remove_suffix(1);
  text = trim(text);
  const auto colon = text.find(':');
  if (!text.starts_with('$') || colon == std::string_view::npos) return std::nullopt;
  const std::string name(trim(text.substr(1, colon - 1)));
  if (name.empty() || !std::ranges::all_of(name, is_word_character)) return std::nullopt;

  const char* set = std::getenv(name.c_str());
  std::string value(set ? set : trim(text.substr(colon + 1)));
  if (value.empty()) {
    scanner.fail(fmt::format(
        "the environment variable {} has no value\nSet it, or write a default after the colon.",
        name));
  }
  return value;
}

void take_braced(Scanner& scanner, std::string_view inside) {
  Source& source = scanner.source();
  if (!source.substitution) source.substitution = source.origin.at_line(scanner.line());
  scanner.take(inside.size() + 4);
}

}  // namespace

std::optional<std::string> take_substitution(Scanner& scanner) {
  const std::string_view inside = braced(scanner);
  if (inside.empty()) return std::nullopt;
  auto value = part_of_path(trim(inside), scanner.source().path);
  if (!value) value = from_environment(inside, scanner);
  if (!value) return std::nullopt;
  scanner.count_tokens(1 + value->size() / 64);
  take_braced(scanner, inside);
  return value;
}

std::optional<std::string> take_base_reference(Scanner& scanner) {
  constexpr std::string_view kPrefix = "_base_.";
  const std::string_view inside = braced(scanner);
  const std::string_view path = trim(inside);
  if (!path.starts_with(kPrefix) ||
      !std::ranges::all_of(path, [](char c) { return is_word_character(c) || c == '.'; })) {
    return std::nullopt;
  }
  take_braced(scanner, inside);
  return std::string(path.substr(kPrefix.size()));
}

}  // namespace keel::python
