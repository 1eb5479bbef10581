#include "models/tasks/text_detection/networks/contours.h"

namespace keel::text_detection {
namespace {

[[noreturn]] void refuse() {
  throw InternalError("internal error: this build of Keel has no OpenCV to draw or trace with");
}

}  // namespace

void fill_polygon(const at::Tensor& /*map*/, const text::Polygon& /*polygon*/, bool /*value*/) {
  refuse();
}

std::vector<text::Polygon> trace_outlines(const at::Tensor& /*map*/, double /*tolerance*/,
                                          std::size_t /*most*/) {
  refuse();
}

double mean_within(const at::Tensor& /*map*/, const text::Polygon& /*outline*/) { refuse(); }

TightRectangle tight_rectangle(const text::Polygon& /*polygon*/) { refuse(); }

}  // namespace keel::text_detection
