#include "runtime/config/python/import_parser.h"

namespace keel::python {
namespace {

// Each name that is imported from a module holds a copy of the module's.
constexpr std::size_t kMaxModuleName = 255;

std::string take_identifier(TokenStream& tokens) {
  if (!tokens.at(Token::Kind::name)) tokens.fail_expecting("a name");
  return tokens.take().text;
}

std::string take_module_name(TokenStream& tokens, const std::string& dots = {}) {
  std::string module = dots + take_identifier(tokens);
  while (tokens.accept(".")) module += "." + take_identifier(tokens);
  if (module.size() > kMaxModuleName) {
    tokens.fail(fmt::format("a module's name may have at most {} characters", kMaxModuleName));
  }
  return module;
}

}  // namespace

FromImport parse_from_import(TokenStream& tokens) {
  FromImport result{tokens.origin()};
  tokens.expect("from");
  std::string dots;
  while (tokens.accept(".")) dots += '.';
  if (!dots.empty() && tokens.at("import")) {
    tokens.fail("this imports from a folder\nName the base's file, as in `from .base import *`.");
  }
  result.module = take_module_name(tokens, dots);
  tokens.expect("import");
  if (tokens.accept("*")) return result;

  const bool is_enclosed = tokens.accept("(");
  do {
    Alias& alias = result.names.emplace_back(Alias{tokens.origin()});
    alias.name = take_identifier(tokens);
    alias.variable = tokens.accept("as") ? take_identifier(tokens) : alias.name;
  } while (tokens.accept(",") && !(is_enclosed && tokens.at(")")));
  if (is_enclosed) tokens.expect(")");
  return result;
}

std::vector<Alias> parse_plain_import(TokenStream& tokens) {
  std::vector<Alias> modules;
  tokens.expect("import");
  do {
    Alias& alias = modules.emplace_back(Alias{tokens.origin()});
    alias.name = take_module_name(tokens);
    if (tokens.accept("as")) {
      alias.variable = take_identifier(tokens);
    } else {
      alias.variable = alias.name = alias.name.substr(0, alias.name.find('.'));
    }
  } while (tokens.accept(","));
  return modules;
}

}  // namespace keel::python
