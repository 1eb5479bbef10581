#include "runtime/report/markup.h"

#include <absl/strings/escaping.h>

#include "runtime/core/text.h"

namespace keel::html {
namespace {

constexpr std::size_t kLongTable = 30;

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --line: #8884; --soft: #888; --bad: #d9480f }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h1, p, figcaption, li { overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid var(--line) }
h3, summary { font-size: 1rem; font-weight: 600; margin: 1.2rem 0 .4rem }
pre { border-left: 4px solid var(--bad); padding: .5rem 1rem; white-space: pre-wrap }
.soft, figcaption { color: var(--soft) } figcaption { font-size: .85rem }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(21rem, 1fr)); gap: 1.2rem }
.scroll { overflow-x: auto } figure { margin: 0 } img { max-width: 100% }
.scores { display: flex; flex-wrap: wrap; gap: .6rem 2.5rem } .scores b { font-size: 1.6rem; display: block }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid var(--line) }
th:first-child, .prose td, .prose th { text-align: left } tbody th { font-weight: normal }
.matrix td { text-align: center; font-size: .8rem; padding: .3rem }
.matrix thead th + th { writing-mode: sideways-lr; text-align: left; font-weight: normal; padding: .4rem 0 }
meter { width: 18rem }
svg text { font-size: 11px; fill: var(--soft) } svg line { stroke: var(--line) }
svg polyline { fill: none; stroke-width: 1.6 }
.wide { grid-template-columns: repeat(auto-fill, minmax(min(32rem, 100%), 1fr)) }
.pictures { display: flex; gap: .3rem; align-items: start } .pictures img { min-width: 0; flex: 1 1 0 }
.legend { position: sticky; top: 0; background: Canvas; padding: .5rem 0 } .legend span { margin-right: 1.2rem }
.swatch { display: inline-block; width: .8rem; height: .8rem; border-radius: 2px; margin-right: .4rem }
)";

std::string table_row(const std::vector<std::string>& cells, bool is_heading) {
  std::string row = "<tr>";
  for (const std::string& cell : cells) {
    row += fmt::format("<{0}>{1}</{0}>", is_heading || &cell == &cells.front() ? "th" : "td",
                       escape(cell));
  }
  return row + "</tr>\n";
}

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : printable_message(text)) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return escaped;
}

std::string table(const Table& table) {
  std::string body;
  for (std::size_t i = 1; i < table.rows.size(); ++i) body += table_row(table.rows[i], false);
  return fmt::format(
      "<details{}><summary>{}</summary><div class=scroll><table><thead>{}</thead><tbody>{}"
      "</tbody></table></div></details>\n",
      table.rows.size() > kLongTable ? "" : " open", escape(table.title),
      table_row(table.rows.at(0), true), body);
}

std::string figure(std::initializer_list<std::string_view> pngs, std::string_view caption) {
  std::string images;
  for (const std::string_view png : pngs) {
    if (png.empty()) continue;
    images += fmt::format(R"(<img alt="{}" src="data:image/png;base64,{}">)", escape(caption),
                          absl::Base64Escape({png.data(), png.size()}));
  }
  return fmt::format("<figure><div class=pictures>{}</div><figcaption>{}</figcaption></figure>",
                     images, escape(caption));
}

std::string page(std::string_view title, std::string_view body, bool live) {
  return fmt::format(R"(<!doctype html>
<html lang=en><meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
{0}<title>{1}</title><style>{2}</style>
<h1>{1}</h1>
{3}</html>
)",
                     live ? "<meta http-equiv=refresh content=30>" : "", escape(title), kStyle,
                     body);
}

}  // namespace keel::html
