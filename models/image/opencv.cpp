#include "models/image/opencv.h"

#include <mutex>

#include <opencv2/core.hpp>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#if CV_VERSION_MAJOR >= 5
#include <opencv2/geometry.hpp>
#endif

#include <ATen/ATen.h>

#include "models/image/formats.h"
#include "models/image/transparency.h"
#include "runtime/device/process.h"

namespace keel {
namespace {

// Turns off OpenCV's threads and log: the data loader has its own threads, and Keel reports the
// errors.
void set_up_opencv() {
  if (!Process::is_keels()) return;
  static std::once_flag once;
  std::call_once(once, [] {
    cv::setNumThreads(0);
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
  });
}

cv::Mat view_of(const at::Tensor& image) {
  return {static_cast<int>(image.size(0)), static_cast<int>(image.size(1)),
          CV_MAKETYPE(image.scalar_type() == at::kFloat ? CV_32F : CV_8U,
                      static_cast<int>(image.size(2))),
          image.data_ptr()};
}

// Returns an empty matrix if decoding fails, which OpenCV reports in either of two ways.
cv::Mat try_decoding(std::string_view bytes, int flags) {
  try {
    return cv::imdecode(
        {reinterpret_cast<const std::uint8_t*>(bytes.data()), static_cast<int>(bytes.size())},
        flags);
  } catch (const cv::Exception&) {
    return {};
  }
}

// Decodes an image whose colours show nothing without alpha. The result is undefined if there is no
// alpha channel.
at::Tensor decode_with_alpha(std::string_view bytes, Size size) {
  const cv::Mat decoded = try_decoding(bytes, cv::IMREAD_UNCHANGED);
  if (decoded.type() != CV_8UC4 || Size{decoded.rows, decoded.cols} != size) return {};
  const at::Tensor image = allocate_image(size, 4);
  decoded.copyTo(view_of(image));
  return remove_alpha(image);
}

// Decodes to BGR of 8 or 16 bits.
cv::Mat decode_at_depth(std::string_view bytes, const ImageHeader& header, bool orient) {
  set_up_opencv();
  // OpenCV allocates whatever the header asks for, without a chance to refuse.
  check_image_size(header.size);
  // libtiff would darken the colours by their alpha, unless told that this is already done.
  std::string altered;
  if (header.straight_alpha_mark) {
    altered = bytes;
    altered[*header.straight_alpha_mark] = 1;
    bytes = altered;
  }
  cv::Mat decoded = try_decoding(
      bytes, cv::IMREAD_COLOR | cv::IMREAD_ANYDEPTH | (orient ? 0 : cv::IMREAD_IGNORE_ORIENTATION));
  if (decoded.empty() || (decoded.type() != CV_8UC3 && decoded.type() != CV_16UC3)) {
    throw InputError("the {} is damaged or cut short, or of a kind that OpenCV {} does not read",
                     image_format(bytes), CV_VERSION);
  }
  return decoded;
}

}  // namespace

bool has_opencv() { return true; }

at::Tensor decode_with_opencv(std::string_view bytes, bool orient) {
  const ImageHeader header = read_image_header(bytes);
  const cv::Mat decoded = decode_at_depth(bytes, header, orient);
  const std::int64_t white = header.white.value_or(decoded.depth() == CV_8U ? 255 : 65535);
  at::Tensor image = allocate_image({decoded.rows, decoded.cols}, 3);
  decoded.convertTo(view_of(image), CV_8U, 255 / static_cast<double>(white));
  const auto* pixels = image.const_data_ptr<std::uint8_t>();
  if (!std::equal(pixels + 3, pixels + image.numel(), pixels)) return image;
  const at::Tensor drawing = decode_with_alpha(bytes, size_of(image));
  return drawing.defined() ? drawing : image;
}

at::Tensor decode_unscaled_with_opencv(std::string_view bytes) {
  const cv::Mat decoded = decode_at_depth(bytes, read_image_header(bytes), false);
  at::Tensor image = at::empty({decoded.rows, decoded.cols, 3},
                               decoded.depth() == CV_8U ? at::kByte : at::kUInt16);
  decoded.copyTo(cv::Mat(decoded.size(), decoded.type(), image.data_ptr()));
  return image;
}

at::Tensor warp_image(const at::Tensor& image, const Affine& motion, Size size,
                      Resampling::Filter filter, const std::vector<double>& colour) {
  constexpr std::array kFilters{cv::INTER_NEAREST, cv::INTER_LINEAR, cv::INTER_CUBIC};
  set_up_opencv();
  check_image_size(size);
  at::Tensor result = image.new_empty({size.height, size.width, image.size(2)});
  const cv::Mat target = view_of(result);
  cv::warpAffine(view_of(image), target, cv::Matx23d(motion.data()), target.size(),
                 kFilters[static_cast<int>(filter)], cv::BORDER_CONSTANT,
                 {colour.front(), colour[colour.size() / 2], colour.back()});
  return result;
}

// OpenCV's outlines go through the centres of the outer pixels. On a mask at twice the size, that
// is within a quarter of a pixel of the edge.
Outlines trace_pieces(const RunMask& mask) {
  if (mask.empty()) return {};
  set_up_opencv();
  const Box bounds = mask.bounds();
  const at::Tensor doubled =
      mask.bitmap(bounds).repeat_interleave(2, 0).repeat_interleave(2, 1).unsqueeze(2).contiguous();
  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(view_of(doubled), contours, cv::RETR_EXTERNAL, cv::CHAIN_APPROX_SIMPLE);
  std::ranges::stable_sort(contours, std::greater(),
                           [](const auto& own) { return cv::contourArea(own); });
  Outlines outlines;
  for (const std::vector<cv::Point>& contour : contours) {
    std::vector<cv::Point> corners;
    cv::approxPolyDP(contour, corners, /*epsilon=*/1.5, /*closed=*/true);
    if (corners.size() < 3) continue;
    Outline& outline = outlines.emplace_back();
    for (const cv::Point corner : corners) {
      outline.push_back({static_cast<double>(bounds.left) + (corner.x + 0.5) / 2,
                         static_cast<double>(bounds.top) + (corner.y + 0.5) / 2});
    }
  }
  return outlines;
}

at::Tensor render_text(const std::string& text) {
  constexpr int kFont = cv::FONT_HERSHEY_SIMPLEX;
  constexpr double kScale = 0.4;
  set_up_opencv();
  int descent = 0;
  const cv::Size size = cv::getTextSize(text, kFont, kScale, 1, &descent);
  at::Tensor ink = at::zeros({size.height + descent + 1, size.width + 2, 1}, at::kByte);
  cv::putText(view_of(ink), text, {1, size.height}, kFont, kScale, 255, 1, cv::LINE_AA);
  return ink;
}

}  // namespace keel
