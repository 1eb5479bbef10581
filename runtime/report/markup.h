// Pieces of HTML. Each takes plain text, and escapes it.
#pragma once

#include <string>
#include <string_view>

#include "runtime/core/table.h"

namespace keel::html {

/// Makes text fit for an element's content and for a quoted attribute.
std::string escape(std::string_view text);

/// An HTML table. A long table starts folded.
std::string table(const Table& table);

/// PNG files side by side, within the page. An empty one is left out.
std::string figure(std::initializer_list<std::string_view> pngs, std::string_view caption);

/// A whole page around `body`, which is HTML. It fetches nothing and runs nothing. A `live` one
/// reloads itself.
std::string page(std::string_view title, std::string_view body, bool live);

}  // namespace keel::html
