#include "runtime/config/python/reader.h"

#include <algorithm>
#include <map>

#include "runtime/config/merge.h"
#include "runtime/config/python/conversion.h"
#include "runtime/config/python/evaluator.h"
#include "runtime/config/python/parser.h"
#include "runtime/config/sections.h"

namespace keel {
namespace {

using python::Expression;
using python::Program;
using python::Statement;

// The statement that names the bases may stand anywhere.
bool sets_base_names(const Statement& statement) {
  return statement.kind == Statement::Kind::assignment && statement.parts.size() == 2 &&
         statement.parts[0].kind == Expression::Kind::name && statement.parts[0].text == kBaseKey;
}

std::optional<Expression> take_base_names(python::Block& statements) {
  const auto found = std::ranges::find_if(statements, sets_base_names);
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

void refuse_older_style(const Program& program) {
  if (const auto found = std::ranges::find_if(program.statements, sets_base_names);
      found != program.statements.end()) {
    throw InputError(
        "{}: a file that uses `with read_base():`, or is imported there, cannot set `_base_`\n"
        "Name its bases in one way, and those of its children in the same way.",
        found->origin.text());
  }
  if (program.substitution) {
    throw InputError(
        "{}: MMEngine fills in no {{{{...}}}} in this style of config\nWrite the value out.",
        program.substitution->text());
  }
}

[[noreturn]] void fail_at(const Origin& origin, const python::Problem& problem) {
  throw InputError("{}: {}", origin.text(), problem.what());
}

// A child gets ConfigDicts that share nothing, even where the base's variables shared a value.
python::Value offered_to_child(python::Heap& heap, const python::Value& variables) {
  const python::Value result = heap.dict(/*inherited=*/true);
  python::update(heap, *result.dict(), python::deep_copy(heap, variables));
  return result;
}

void import_variables(python::Heap& heap, const python::FromImport& statement,
                      const python::Value& base, python::Dict& variables) {
  if (statement.names.empty()) python::update(heap, variables, base);
  for (const python::Alias& alias : statement.names) {
    python::set_key(heap, variables, {alias.variable}, python::get_item(heap, base, {alias.name}));
  }
}

}  // namespace

PythonFile PythonReader::read(std::string_view text, const std::filesystem::path& path,
                              const Bases& bases) {
  Program program = python::parse(text, path);
  const bool is_lazy =
      !program.bases.empty() ||
      (!program.imported.empty() && std::ranges::none_of(program.statements, sets_base_names));
  return is_lazy ? run_lazy(std::move(program), bases) : run_merging(std::move(program), bases);
}

PythonFile PythonReader::read_imported(std::string_view text, const std::filesystem::path& path,
                                       const Bases& bases) {
  return run_lazy(python::parse(text, path), bases);
}

PythonFile PythonReader::run_merging(Program program, const Bases& bases) {
  imported_.merge(program.imported);
  const std::optional<Expression> names = take_base_names(program.statements);
  const Origin& origin = program.origin;
  PythonFile file;
  python::Evaluator evaluator(heap_, origin, file.used);
  try {
    if (names) file.inherited = bases.load(to_node(heap_, evaluator.evaluate(*names), {}, origin));
    const python::Value inherited =
        names ? python::to_value(heap_, file.inherited) : heap_.dict(/*inherited=*/true);
    const python::Value variables = evaluator.run(program.statements, inherited);
    drop_private_variables(*variables.dict());
    file.tree = to_node(heap_, inherited, inherited, origin);
    merge(file.tree, tree_of(variables, inherited, origin));
  } catch (const python::Problem& problem) {
    fail_at(evaluator.origin(), problem);
  }
  return file;
}

PythonFile PythonReader::run_lazy(Program parsed, const Bases& bases) {
  refuse_older_style(parsed);
  imported_.merge(parsed.imported);
  const Program& program = programs_.emplace_back(std::move(parsed));
  PythonFile file;
  python::Evaluator evaluator(heap_, program.origin, file.used);
  try {
    heap_.spend(program.tokens);  // The syntax tree is kept.
    file.variables = import_bases(program, bases);
    if (!program.bases.empty()) file.inherited = tree_of(file.variables, {}, program.origin);
    evaluator.run_lazy(program.statements, file.variables);
    drop_private_variables(*file.variables.dict());
    file.tree = tree_of(file.variables, {}, program.origin);
  } catch (const python::Problem& problem) {
    fail_at(evaluator.origin(), problem);
  }
  return file;
}

// As in MMEngine, the bases come first wherever the file names them, and a later one's variable
// replaces an earlier one's.
python::Value PythonReader::import_bases(const Program& program, const Bases& bases) {
  const python::Value variables = heap_.dict();
  std::map<std::string, python::Value> modules;
  for (const python::FromImport& statement : program.bases) {
    try {
      python::Value& base = modules[statement.module];
      if (base.is_none()) {
        base = offered_to_child(heap_, bases.import(statement.module, statement.origin).variables);
      }
      import_variables(heap_, statement, base, *variables.dict());
    } catch (const python::Problem& problem) {
      fail_at(statement.origin, problem);
    }
  }
  return variables;
}

// What a file has imported is no part of its settings.
Node PythonReader::tree_of(const python::Value& variables, const python::Value& bases,
                           const Origin& file) {
  const python::Value settings = heap_.dict();
  for (const auto& [name, entry] : variables.dict()->entries) {
    if (entry.value.imported() && imported_.contains(name) && !is_section(name)) continue;
    python::set_key(heap_, *settings.dict(), entry.key, entry.value);
  }
  return to_node(heap_, settings, bases, file);
}

}  // namespace keel
