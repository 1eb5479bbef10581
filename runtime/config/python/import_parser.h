#pragma once

#include <vector>

#include "runtime/config/python/syntax.h"
#include "runtime/config/python/token_stream.h"

namespace keel::python {

/// `from a.b import c, d as e`.
FromImport parse_from_import(TokenStream& tokens);

/// `import a.b, c.d as e`, which gives the variable `a` the module "a", and `e` the module "c.d".
std::vector<Alias> parse_plain_import(TokenStream& tokens);

}  // namespace keel::python
