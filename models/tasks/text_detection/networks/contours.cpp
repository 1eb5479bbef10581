#include "models/tasks/text_detection/networks/contours.h"

#include <algorithm>
#include <array>

#include <opencv2/imgproc.hpp>
#if CV_VERSION_MAJOR >= 5
#include <opencv2/geometry.hpp>
#endif

namespace keel::text_detection {
namespace {

cv::Mat as_matrix(const at::Tensor& map) {
  return {static_cast<int>(map.size(0)), static_cast<int>(map.size(1)),
          map.is_floating_point() ? CV_32F : CV_8U, map.data_ptr()};
}

// If T is an integer, coordinates round towards zero.
template <class T>
std::vector<cv::Point_<T>> to_opencv(const text::Polygon& polygon) {
  std::vector<cv::Point_<T>> points;
  points.reserve(polygon.size());
  for (const auto [x, y] : polygon) points.emplace_back(static_cast<T>(x), static_cast<T>(y));
  return points;
}

text::Polygon from_opencv(const auto& points) {
  text::Polygon polygon;
  polygon.reserve(points.size());
  for (const cv::Point2d point : points) polygon.push_back({point.x, point.y});
  return polygon;
}

}  // namespace

void fill_polygon(const at::Tensor& map, const text::Polygon& polygon, bool value) {
  cv::fillPoly(as_matrix(map), to_opencv<int>(polygon), value ? 1 : 0);
}

std::vector<text::Polygon> trace_outlines(const at::Tensor& map, double tolerance,
                                          std::size_t most) {
  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(as_matrix(map), contours, cv::RETR_LIST, cv::CHAIN_APPROX_SIMPLE);
  std::vector<text::Polygon> outlines(std::min(contours.size(), most));
  for (std::size_t i = 0; i < outlines.size(); ++i) {
    std::vector<cv::Point> corners;
    cv::approxPolyDP(contours[i], corners, tolerance * cv::arcLength(contours[i], true), true);
    outlines[i] = from_opencv(corners);
  }
  return outlines;
}

double mean_within(const at::Tensor& map, const text::Polygon& outline) {
  const std::vector<cv::Point> corners = to_opencv<int>(outline);
  const cv::Rect box = cv::boundingRect(corners);
  const cv::Mat inside = cv::Mat::zeros(box.size(), CV_8U);
  cv::fillPoly(inside, corners, 1, cv::LINE_8, 0, -box.tl());
  return cv::mean(as_matrix(map)(box), inside)[0];
}

TightRectangle tight_rectangle(const text::Polygon& polygon) {
  const cv::RotatedRect rectangle = cv::minAreaRect(to_opencv<float>(polygon));
  std::array<cv::Point2f, 4> corners;
  rectangle.points(corners.data());
  return {from_opencv(corners), std::min(rectangle.size.width, rectangle.size.height)};
}

}  // namespace keel::text_detection
