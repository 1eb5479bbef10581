#include "runtime/config/python/parser.h"

#include <map>

#include "runtime/config/python/expression_parser.h"
#include "runtime/config/python/import_parser.h"

namespace keel::python {
namespace {

using StatementKind = Statement::Kind;

[[noreturn]] void fail_outside_read_base(const Origin& origin) {
  throw InputError(
      "{}: only a base can be imported in this way, and only under `with read_base():`\nMove the "
      "line there, or import a class by its name from its package.",
      origin.text());
}

class StatementParser {
 public:
  StatementParser(std::string_view text, Source& source) : tokens_(text, source) {}

  Program program() && {
    program_.statements = block(0);
    for (const FromImport& base : program_.bases) {
      if (const auto outside = modules_.find(base.module); outside != modules_.end()) {
        fail_outside_read_base(outside->second);
      }
    }
    const Source& source = tokens_.source();
    program_.origin = source.origin;
    program_.substitution = source.substitution;
    program_.tokens = source.tokens;
    return std::move(program_);
  }

 private:
  Block block(std::size_t indent) {
    Block statements;
    while (!tokens_.at(Token::Kind::end) && tokens_.peek().indent >= indent) {
      if (tokens_.peek().indent > indent) {
        tokens_.fail("not valid Python: this line is indented unlike those before it");
      }
      if (tokens_.at("if")) {
        statements.push_back(branch());
      } else if (tokens_.at("for")) {
        statements.push_back(loop());
      } else if (tokens_.at("with") && tokens_.peek(1).text == "read_base") {
        read_bases();
      } else {
        add_line(statements);
      }
    }
    return statements;
  }

  // What follows the header of a statement that is indented by `indent`.
  Block body(std::size_t indent) {
    tokens_.expect(":");
    if (!tokens_.at(Token::Kind::newline)) {
      Block statements;
      add_line(statements);
      return statements;
    }
    tokens_.take();
    if (tokens_.peek().indent <= indent) tokens_.fail_expecting("an indented line");
    return tokens_.nested([&] { return block(tokens_.peek().indent); });
  }

  Statement branch() {
    Statement result{StatementKind::branch, tokens_.origin()};
    const std::size_t indent = tokens_.take().indent;
    result.parts.push_back(parse_expression(tokens_));
    result.body = body(indent);
    if (tokens_.peek().indent != indent) return result;
    if (tokens_.at("elif")) {
      result.otherwise.push_back(tokens_.nested([&] { return branch(); }));
    } else if (tokens_.accept("else")) {
      result.otherwise = body(indent);
    }
    return result;
  }

  Statement loop() {
    Statement result{StatementKind::loop, tokens_.origin()};
    const std::size_t indent = tokens_.take().indent;
    result.parts.push_back(parse_targets(tokens_));
    tokens_.expect("in");
    result.parts.push_back(parse_expression_list(tokens_));
    ++loops_;
    result.body = body(indent);
    --loops_;
    return result;
  }

  void read_bases() {
    if (tokens_.depth() > 0 || !program_.bases.empty()) {
      tokens_.fail("`with read_base():` may stand only once in a file, outside any block");
    }
    const std::size_t indent = tokens_.take().indent;
    tokens_.take();
    tokens_.expect("(");
    tokens_.expect(")");
    in_read_base_ = true;
    const Block others = body(indent);
    in_read_base_ = false;
    if (others.empty()) return;
    throw InputError("{}: only `from ... import ...` may stand under `with read_base():`",
                     others.front().origin.text());
  }

  void add_from_import(Block& statements) {
    FromImport statement = parse_from_import(tokens_);
    if (in_read_base_) {
      program_.bases.push_back(std::move(statement));
      return;
    }
    if (statement.names.empty() || statement.module.starts_with('.')) {
      fail_outside_read_base(statement.origin);
    }
    modules_.emplace(statement.module, statement.origin);
    for (const Alias& alias : statement.names) {
      statements.push_back(binding(alias, statement.module + "." + alias.name));
    }
  }

  // Nothing is imported: the variable is given the full name.
  Statement binding(const Alias& alias, std::string full_name) {
    program_.imported.insert(alias.variable);
    return {StatementKind::assignment,
            alias.origin,
            {{Expression::Kind::name, alias.origin, alias.variable},
             {Expression::Kind::imported, alias.origin, std::move(full_name)}}};
  }

  void add_line(Block& statements) {
    do {
      if (tokens_.at("from")) {
        add_from_import(statements);
      } else if (tokens_.at("import")) {
        for (const Alias& alias : parse_plain_import(tokens_)) {
          statements.push_back(binding(alias, alias.name));
        }
      } else {
        statements.push_back(simple_statement());
      }
    } while (tokens_.accept(";") && !tokens_.at(Token::Kind::newline));
    if (!tokens_.at(Token::Kind::newline)) tokens_.fail_expecting("the end of the line");
    tokens_.take();
  }

  Statement simple_statement() {
    Statement result{StatementKind::nothing, tokens_.origin()};
    if (tokens_.accept("del")) {
      result.kind = StatementKind::deletion;
      result.parts.push_back(parse_targets(tokens_));
    } else if (tokens_.accept("assert")) {
      result.kind = StatementKind::assertion;
      result.parts.push_back(parse_expression(tokens_));
      if (tokens_.accept(",")) result.parts.push_back(parse_expression(tokens_));
    } else if (loops_ > 0 && tokens_.accept("break")) {
      result.kind = StatementKind::leave_loop;
    } else if (loops_ > 0 && tokens_.accept("continue")) {
      result.kind = StatementKind::next_turn;
    } else if (!tokens_.accept("pass")) {
      read_assignment(result);
    }
    return result;
  }

  void read_assignment(Statement& result) {
    result.parts.push_back(parse_expression_list(tokens_));
    for (const std::string operation : {"+", "-", "*", "/", "//", "%", "**", "|"}) {
      if (!tokens_.accept(operation + "=")) continue;
      check_target(result.parts.front());
      result.kind = StatementKind::update;
      result.operation = operation;
      result.parts.push_back(parse_expression_list(tokens_));
      return;
    }
    if (tokens_.accept(":")) {
      parse_expression(tokens_);  // An annotation, which changes no value.
      if (!tokens_.at("=")) tokens_.fail("this sets nothing\nIn Python, write name = value.");
    }
    result.kind = StatementKind::assignment;
    while (tokens_.accept("=")) {
      check_target(result.parts.back());
      result.parts.push_back(parse_expression_list(tokens_));
    }
  }

  TokenStream tokens_;
  Program program_;
  std::map<std::string, Origin> modules_;  // Those that are imported from, and are not bases.
  int loops_ = 0;
  bool in_read_base_ = false;
};

}  // namespace

Program parse(std::string_view text, const std::filesystem::path& path) {
  Source source{path};
  return StatementParser(text, source).program();
}

}  // namespace keel::python
