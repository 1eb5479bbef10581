#include "runtime/config/python/expression_parser.h"

#include <array>

#include "runtime/core/text.h"

namespace keel::python {
namespace {

using Kind = Expression::Kind;
using Parts = std::vector<Expression>;

// Operator precedence, from the loosest to the tightest.
enum class Level : std::uint8_t { either, both, negation, comparison, merge, sum, product, sign };

constexpr auto kBinaryOperators = std::to_array<std::pair<std::string_view, Level>>({
    {"or", Level::either},
    {"and", Level::both},
    {"|", Level::merge},
    {"+", Level::sum},
    {"-", Level::sum},
    {"*", Level::product},
    {"/", Level::product},
    {"//", Level::product},
    {"%", Level::product},
});

Level above(Level level) { return static_cast<Level>(static_cast<int>(level) + 1); }

// Unlike a braced list, this moves the expressions.
template <class... Expressions>
Parts parts_of(Expressions... expressions) {
  Parts parts;
  (parts.push_back(std::move(expressions)), ...);
  return parts;
}

std::optional<decltype(Expression::constant)> number_in(std::string text) {
  std::erase(text, '_');
  const auto prefix = std::string_view("0b 0o 0x ").find(lower_case(text.substr(0, 2)) + " ");
  if (text.size() > 2 && prefix != std::string_view::npos) {
    std::int64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] =
        std::from_chars(text.data() + 2, end, value, std::array{2, 8, 16}.at(prefix / 3));
    return stop == end && error == std::errc() ? std::optional(value) : std::nullopt;
  }
  if (text.find_first_of(".eE") != std::string::npos) return parse_number<double>(text);
  const auto value = parse_number<std::int64_t>(text);
  return text.starts_with('0') && value != 0 ? std::nullopt : value;
}

class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  Expression expression() {
    Expression value = operation(Level::either);
    if (!tokens_.accept("if")) return value;
    const Origin origin = value.origin;
    Expression condition = operation(Level::either);
    tokens_.expect("else");
    Expression otherwise = tokens_.nested([&] { return expression(); });
    return make(Kind::conditional, origin,
                parts_of(std::move(condition), std::move(value), std::move(otherwise)));
  }

  Expression item() { return tokens_.at("*") ? unpacked(Kind::star) : expression(); }
  Expression target() { return tokens_.at("*") ? unpacked(Kind::star) : operation(Level::merge); }

  Expression one_or_tuple(Expression (ExpressionParser::*parse)()) {
    const Origin origin = tokens_.origin();
    Parts items = parts_of((this->*parse)());
    if (!tokens_.at(",")) return std::move(items.front());
    const auto at_end = [&] {
      return tokens_.at(Token::Kind::newline) || tokens_.at("=") || tokens_.at("in") ||
             tokens_.at(":") || tokens_.at(";");
    };
    while (tokens_.accept(",") && !at_end()) items.push_back((this->*parse)());
    return make(Kind::tuple, origin, std::move(items));
  }

 private:
  Expression make(Kind kind, const Origin& origin, Parts parts, std::string text = {}) const {
    int height = 0;
    for (const Expression& part : parts) height = std::max(height, part.height);
    tokens_.check_depth(++height);
    return {kind, origin, std::move(text), std::move(parts), {}, height};
  }

  // Takes the operators that bind at least as tightly as `lowest`.
  Expression operation(Level lowest) {
    Expression left = tokens_.nested([&] { return operand(lowest); });
    for (;;) {
      const Origin origin = left.origin;
      const auto* found = std::ranges::find_if(
          kBinaryOperators, [&](const auto& entry) { return tokens_.at(entry.first); });
      if (found != kBinaryOperators.end() && found->second >= lowest) {
        tokens_.take();
        Expression right = operation(above(found->second));
        left = make(Kind::binary, origin, parts_of(std::move(left), std::move(right)),
                    std::string(found->first));
        continue;
      }
      Parts chain = lowest <= Level::comparison ? comparisons() : Parts{};
      if (chain.empty()) return left;
      chain.insert(chain.begin(), std::move(left));
      left = make(Kind::comparison, origin, std::move(chain));
    }
  }

  Parts comparisons() {
    constexpr auto kSymbols =
        std::to_array<std::string_view>({"==", "!=", "<", "<=", ">", ">=", "in", "is", "not"});
    Parts chain;
    while (std::ranges::any_of(kSymbols, [&](auto symbol) { return tokens_.at(symbol); })) {
      const Origin origin = tokens_.origin();
      std::string name = tokens_.take().text;
      if (name == "is" && tokens_.accept("not")) name = "is not";
      if (name == "not") {
        tokens_.expect("in");
        name = "not in";
      }
      chain.push_back(make(Kind::unary, origin, parts_of(operation(Level::merge)), name));
    }
    return chain;
  }

  Expression operand(Level lowest) {
    const Origin origin = tokens_.origin();
    if (lowest <= Level::negation && tokens_.accept("not")) {
      return make(Kind::unary, origin, parts_of(operation(Level::negation)), "not");
    }
    if (tokens_.at("-") || tokens_.at("+")) {
      const std::string& sign = tokens_.take().text;
      return make(Kind::unary, origin, parts_of(operation(Level::sign)), sign);
    }
    Expression base = with_suffixes(atom());
    if (!tokens_.accept("**")) return base;
    return make(Kind::binary, origin, parts_of(std::move(base), operation(Level::sign)), "**");
  }

  Expression with_suffixes(Expression object) {
    for (const Origin origin = object.origin;;) {
      if (tokens_.accept(".")) {
        if (!tokens_.at(Token::Kind::name)) tokens_.fail_expecting("a name");
        object = make(Kind::attribute, origin, parts_of(std::move(object)), tokens_.take().text);
      } else if (tokens_.accept("[")) {
        object = make(Kind::subscript, origin, parts_of(std::move(object), index()));
        tokens_.expect("]");
      } else if (tokens_.at("(")) {
        if (object.kind != Kind::name && object.kind != Kind::attribute) {
          tokens_.fail("what comes before this '(' cannot be called\nIs a comma missing?");
        }
        tokens_.take();
        object = make(Kind::call, origin,
                      up_to(")", &ExpressionParser::argument, parts_of(std::move(object))));
      } else {
        return object;
      }
    }
  }

  Expression index() {
    const Origin origin = tokens_.origin();
    if (tokens_.at("]")) tokens_.fail_expecting("an index");
    Parts bounds;
    do {
      const bool absent = tokens_.at(":") || tokens_.at("]");
      bounds.push_back(absent ? Expression{.origin = origin} : expression());
    } while (bounds.size() < 3 && tokens_.accept(":"));
    if (bounds.size() == 1) return std::move(bounds.front());
    if (bounds.size() == 2) bounds.push_back({.origin = origin});
    return make(Kind::slice, origin, std::move(bounds));
  }

  // Adds items with commas between to `parts`, and takes the closing bracket.
  Parts up_to(std::string_view closing, Expression (ExpressionParser::*parse)(), Parts parts) {
    while (!tokens_.accept(closing)) {
      parts.push_back((this->*parse)());
      expect_comma_or(closing);
    }
    return parts;
  }

  void expect_comma_or(std::string_view closing) {
    if (tokens_.accept(",") || tokens_.at(closing)) return;
    tokens_.fail_expecting(fmt::format("',' or '{}'", closing));
  }

  Expression unpacked(Kind kind) {
    const Origin origin = tokens_.origin();
    tokens_.take();
    return make(kind, origin, parts_of(operation(Level::merge)));
  }

  Expression argument() {
    const Origin origin = tokens_.origin();
    if (tokens_.at("**") || tokens_.at("*")) {
      const Kind kind = tokens_.take().text == "*" ? Kind::star : Kind::double_star;
      return make(kind, origin, parts_of(expression()));
    }
    if (tokens_.at(Token::Kind::name) && tokens_.at("=", 1)) {
      const std::string& name = tokens_.take().text;
      tokens_.take();
      return make(Kind::keyword, origin, parts_of(expression()), name);
    }
    Expression value = expression();
    if (!tokens_.at("for")) return value;
    return make(Kind::list_from, origin, parts_of(clauses(std::move(value))));
  }

  Expression entry() {
    if (tokens_.at("**")) return unpacked(Kind::double_star);
    const Origin origin = tokens_.origin();
    Expression key = expression();
    if (tokens_.at(",") || tokens_.at("}") || tokens_.at("for")) {
      tokens_.fail("a config cannot hold a set, which has no order\nWrite a list: [...].");
    }
    tokens_.expect(":");
    return make(Kind::pair, origin, parts_of(std::move(key), expression()));
  }

  Expression clauses(Expression element) {
    const Origin origin = tokens_.origin();
    Parts parts;
    if (tokens_.accept("for")) {
      parts.push_back(parse_targets(tokens_));
      tokens_.expect("in");
    } else if (!tokens_.accept("if")) {
      return element;
    }
    const Kind kind = parts.empty() ? Kind::if_clause : Kind::for_clause;
    parts.push_back(operation(Level::either));
    parts.push_back(tokens_.nested([&] { return clauses(std::move(element)); }));
    return make(kind, origin, std::move(parts));
  }

  // A list, tuple or dict, a comprehension, or an expression in round brackets.
  Expression bracketed(Kind kind, std::string_view closing) {
    const Origin origin = tokens_.origin();
    const auto parse = kind == Kind::dict ? &ExpressionParser::entry : &ExpressionParser::item;
    tokens_.take();
    if (tokens_.accept(closing)) return make(kind, origin, {});
    Expression first = (this->*parse)();
    if (kind == Kind::tuple && tokens_.accept(closing)) return first;
    if (tokens_.at("for") && first.kind != Kind::double_star) {
      Parts clause = parts_of(clauses(std::move(first)));
      tokens_.expect(closing);
      return make(kind == Kind::dict ? Kind::dict_from : Kind::list_from, origin,
                  std::move(clause));
    }
    expect_comma_or(closing);
    return make(kind, origin, up_to(closing, parse, parts_of(std::move(first))));
  }

  // The field of an f-string, or a substitution.
  Expression embedded(const std::string& text, int line) const {
    TokenStream tokens("(" + text + ")", tokens_.source(), line, tokens_.depth());
    if (tokens.at(")", 1)) tokens.fail("a pair of braces here has no expression in it");
    Expression value = parse_expression(tokens);
    if (tokens.peek(1).kind != Token::Kind::end) tokens.fail_expecting("one expression");
    return value;
  }

  Expression strings() {
    const Origin origin = tokens_.origin();
    std::string pattern;
    Parts fields;
    while (tokens_.at(Token::Kind::string)) {
      const Token& token = tokens_.take();
      pattern += token.text;
      for (const std::string& field : token.fields) fields.push_back(embedded(field, token.line));
    }
    return make(Kind::string, origin, std::move(fields), std::move(pattern));
  }

  Expression atom() {
    const Origin origin = tokens_.origin();
    const Token& token = tokens_.peek();
    if (tokens_.at("(")) return bracketed(Kind::tuple, ")");
    if (tokens_.at("[")) return bracketed(Kind::list, "]");
    if (tokens_.at("{")) return bracketed(Kind::dict, "}");
    if (tokens_.accept("None")) return {.origin = origin};
    if (tokens_.accept("True")) return {.origin = origin, .constant = true};
    if (tokens_.accept("False")) return {.origin = origin, .constant = false};
    switch (token.kind) {
      case Token::Kind::string:
        return strings();
      case Token::Kind::name:
        return {Kind::name, origin, tokens_.take().text};
      case Token::Kind::reference:
        return {Kind::reference, origin, tokens_.take().text};
      case Token::Kind::pasted:
        return embedded(tokens_.take().text, token.line);
      case Token::Kind::number:
        if (const auto number = number_in(token.text)) {
          tokens_.take();
          return {.origin = origin, .constant = *number};
        }
        tokens_.fail(fmt::format("'{:.40}' is not a valid number of up to 64 bits", token.text));
      default:
        tokens_.fail_expecting("a value");
    }
  }

  TokenStream& tokens_;
};

}  // namespace

Expression parse_expression(TokenStream& tokens) { return ExpressionParser(tokens).expression(); }

Expression parse_expression_list(TokenStream& tokens) {
  return ExpressionParser(tokens).one_or_tuple(&ExpressionParser::item);
}

Expression parse_targets(TokenStream& tokens) {
  Expression targets = ExpressionParser(tokens).one_or_tuple(&ExpressionParser::target);
  check_target(targets);
  return targets;
}

void check_target(const Expression& target) {
  if (target.kind == Kind::tuple || target.kind == Kind::list) {
    int stars = 0;
    for (const Expression& part : target.parts) {
      check_target(part.kind == Kind::star && ++stars == 1 ? part.parts.front() : part);
    }
  } else if (target.kind != Kind::name && target.kind != Kind::attribute &&
             target.kind != Kind::subscript) {
    throw InputError("{}: not valid Python: only a name, an attribute or an item can be set here",
                     target.origin.text());
  }
}

}  // namespace keel::python
