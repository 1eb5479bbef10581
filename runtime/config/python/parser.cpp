#include "runtime/config/python/parser.h"

#include "runtime/config/python/expression_parser.h"

namespace keel::python {
namespace {

using StatementKind = Statement::Kind;

class StatementParser {
 public:
  StatementParser(std::string_view text, Source& source) : tokens_(text, source) {}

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
      } else {
        add_line(statements);
      }
    }
    return statements;
  }

 private:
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

  void add_line(Block& statements) {
    do {
      statements.push_back(simple_statement());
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
  int loops_ = 0;
};

}  // namespace

Block parse(std::string_view text, Source& source) {
  return StatementParser(text, source).block(0);
}

}  // namespace keel::python
