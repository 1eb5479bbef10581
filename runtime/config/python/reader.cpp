#include "runtime/config/python/reader.h"

#include <algorithm>

#include "runtime/config/merge.h"
#include "runtime/config/python/conversion.h"
#include "runtime/config/python/evaluator.h"
#include "runtime/config/python/parser.h"

namespace keel {
namespace {

using python::Expression;
using python::Statement;

// Takes out the statement that names the bases, which may stand anywhere, and returns its value.
std::optional<Expression> take_base_names(python::Block& statements) {
  const auto found = std::ranges::find_if(statements, [](const Statement& statement) {
    return statement.kind == Statement::Kind::assignment && statement.parts.size() == 2 &&
           statement.parts[0].kind == Expression::Kind::name && statement.parts[0].text == kBaseKey;
  });
  if (found == statements.end()) return std::nullopt;
  Expression names = std::move(found->parts[1]);
  statements.erase(found);
  return names;
}

void drop_private_variables(python::Dict& variables) {
  for (const std::string& name : variables.entries.names()) {
    if (name.starts_with("__") || name == "_deprecation_") variables.entries.erase(name);
  }
}

}  // namespace

Node PythonReader::read(std::string_view text, const std::filesystem::path& path,
                        const LoadBases& load_bases, std::set<std::string>& used) {
  python::Source source{path};
  python::Block statements = python::parse(text, source);
  const std::optional<Expression> names = take_base_names(statements);

  python::Heap heap(steps_);
  python::Evaluator evaluator(heap, source.origin, used);
  Node inherited{Node::Map{}, source.origin};
  try {
    if (names) inherited = load_bases(to_node(heap, evaluator.evaluate(*names), {}, source.origin));
    const python::Value bases = python::to_value(heap, inherited);
    const python::Value variables = evaluator.run(statements, bases);
    drop_private_variables(*variables.dict());

    Node result = to_node(heap, bases, bases, source.origin);
    merge(result, to_node(heap, variables, bases, source.origin));
    return result;
  } catch (const python::Problem& problem) {
    throw InputError("{}: {}", evaluator.origin().text(), problem.what());
  }
}

}  // namespace keel
