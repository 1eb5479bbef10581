#pragma once

#include "runtime/config/python/syntax.h"
#include "runtime/config/python/token_stream.h"

namespace keel::python {

Expression parse_expression(TokenStream& tokens);

/// An expression, or several with commas between, which make a tuple.
Expression parse_expression_list(TokenStream& tokens);

/// Like `parse_expression_list`, for the targets that follow `for` or `del`.
Expression parse_targets(TokenStream& tokens);

/// Throws InputError unless `target` can be assigned to.
void check_target(const Expression& target);

}  // namespace keel::python
