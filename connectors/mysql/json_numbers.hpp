#pragma once

#include <string>
#include <string_view>

namespace sluice::mysql {

/// `json`, with its doubles spelt so that MySQL reads them exactly.
///
/// MySQL's JSON parser gathers a number's digits in a double and then scales it, rounding at each
/// step, so about one 17-digit number in nine comes out as its neighbour. Other digits that name
/// the same double avoid that.
std::string respell_json_numbers(std::string_view json);

}  // namespace sluice::mysql
