#include <algorithm>
#include <cmath>
#include <utility>

#include "common/require.hpp"
#include "juntas/genotypes.hpp"

namespace juntas {
namespace {

constexpr std::uint32_t kFirstLongAllele = 256;

// Merlin writes A/G.
bool is_ped_separator(char c) { return (c == ' ') | (c == '\t') | (c == '\n') | (c == '/'); }

std::uint32_t encode_ped_letter(char c) {
  return static_cast<unsigned char>(c) * !((c == '0') | (c == '.') | (c == 'N'));
}

bool is_raw_separator(char c) { return c == ' ' || c == '\t' || c == '\n'; }

// Parses digits with an optional decimal point, and returns their end, or null if there are none.
const char* parse_decimal(const char* text, const char* end, double& value) {
  constexpr int kMaxDigits = 18;
  std::int64_t digits = 0;
  double divisor = 0;  // 0 before the point
  int digit_count = 0;
  for (; text < end && digit_count < kMaxDigits; ++text) {
    if (*text == '.' && divisor == 0) {
      divisor = 1;
      continue;
    }
    if (*text < '0' || *text > '9') break;
    digits = 10 * digits + (*text - '0');
    divisor *= 10;
    ++digit_count;
  }
  value = divisor == 0 ? static_cast<double>(digits) : static_cast<double>(digits) / divisor;
  return digit_count > 0 ? text : nullptr;
}

}  // namespace

void SampleMajorCalls::append_calls() {
  const unsigned shift = sample_count_++ % 4 * 2;
  if (shift == 0) rows_.emplace_back(calls_.size());
  std::transform(calls_.begin(), calls_.end(), rows_.back().begin(), rows_.back().begin(),
                 [shift](std::uint8_t call, std::uint8_t packed) {
                   return static_cast<std::uint8_t>(packed | call << shift);
                 });
}

std::vector<std::uint8_t> SampleMajorCalls::transpose(std::size_t first, std::size_t end) const {
  end = std::min(end, calls_.size());
  std::vector<std::uint8_t> packed(first < end ? (end - first) * rows_.size() : 0);
  for (std::size_t byte = 0; byte < rows_.size(); ++byte) {
    for (std::size_t snp = first; snp < end; ++snp) {
      // Swapping the alleles inverts the high bit of each call whose low bit is 0.
      const std::uint8_t calls = rows_[byte][snp], mask = flip_scores_[snp] > 0 ? 0x55 : 0;
      packed[(snp - first) * rows_.size() + byte] =
          static_cast<std::uint8_t>(calls ^ (~calls & mask) << 1);
    }
  }
  return packed;
}

RawDecoder::RawDecoder(std::vector<std::string> names)
    : SampleMajorCalls(names.size() - std::count(names.begin(), names.end(), "")),
      names_(std::move(names)),
      values_(names_.size()) {
  for (std::size_t column = 0; column < names_.size(); ++column)
    if (!names_[column].empty()) snp_columns_.push_back(column);
}

bool RawDecoder::append_text(std::string_view text) {
  const char *next = text.data(), *const end = next + text.size();
  for (double& value : values_) {
    if (end - next >= 2 && next[0] >= '0' && next[0] <= '9' && is_raw_separator(next[1])) {
      value = *next++ - '0';
    } else if (end - next >= 2 && next[0] == 'N' && next[1] == 'A') {
      value = NAN;
      next += 2;
    } else {
      next = parse_decimal(next, end, value);
    }
    if (!next || (next < end && !is_raw_separator(*next))) return false;
    while (next < end && is_raw_separator(*next)) ++next;
  }
  if (next < end) return false;
  append_values(values_);
  return true;
}

void RawDecoder::append_values(const std::vector<double>& values) {
  detail::require_argument(values.size() == names_.size(), "values has ", values.size(),
                           " entries; expected ", names_.size());
  bool has_fractions = false;
  for (std::size_t snp = 0; snp < calls_.size(); ++snp) {
    const double value = values[snp_columns_[snp]];
    if (value < 0 || value > 2)
      detail::require_argument(false, value, " in column '", names_[snp_columns_[snp]],
                               "' is not an allele count from 0 to 2");
    calls_[snp] = std::isnan(value) ? kPackedMissingCall : static_cast<std::uint8_t>(value);
    if (!(value > calls_[snp])) continue;
    calls_[snp] = threshold_dosage(value) & kPackedMissingCall;
    has_fractions = true;
  }
  dosage_codes.clear();
  for (std::size_t snp = 0; has_fractions && snp < calls_.size(); ++snp)
    dosage_codes.push_back(encode_dosage(values[snp_columns_[snp]], 2));
  append_calls();
}

PedDecoder::PedDecoder(std::vector<std::string> ids)
    : SampleMajorCalls(ids.size()), ids_(std::move(ids)), alleles_(ids_.size()) {}

void PedDecoder::encode_alleles(std::string_view text) {
  line_codes_.resize(text.size());
  std::size_t count = 0;
  for (const char c : text) {
    line_codes_[count] = encode_ped_letter(c);
    count += !is_ped_separator(c);
  }
  if (count == 2 * ids_.size()) return;
  count = 0;
  for (std::size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && !is_ped_separator(text[end])) ++end;
    if (end == start + 1) line_codes_[count++] = encode_ped_letter(text[start]);
    if (end <= start + 1) continue;
    const auto [entry, is_new] = long_codes_.try_emplace(
        std::string(text.substr(start, end - start)),
        static_cast<std::uint32_t>(kFirstLongAllele + long_alleles_.size()));
    if (is_new) long_alleles_.push_back(entry->first);
    line_codes_[count++] = entry->second;
  }
  detail::require_argument(count == 2 * ids_.size(), "has ", count,
                           " alleles after its six columns, but the ", ids_.size(),
                           " SNPs of its .map need ", 2 * ids_.size());
}

void PedDecoder::append_text(std::string_view text, bool is_founder) {
  encode_alleles(text);
  std::fill(calls_.begin(), calls_.end(), kPackedMissingCall);
  for (std::size_t snp = 0; snp < calls_.size(); ++snp) {
    const std::uint32_t first = line_codes_[2 * snp], second = line_codes_[2 * snp + 1];
    if ((first | second) == 0) continue;
    if (first == 0 || second == 0)
      detail::require_argument(
          false, "has a half-missing call of the SNP '", ids_[snp],
          "'; 0, . and N are missing alleles, so recode the file if one of them is an "
          "allele");
    std::array<std::uint32_t, 2>& known = alleles_[snp];
    for (const std::uint32_t code : {first, second}) {
      if (std::min(code ^ known[0], code ^ known[1]) == 0) continue;
      detail::require_argument(known[1] == 0, "has a third allele of the SNP '", ids_[snp], "'");
      known[known[0] != 0] = code;
    }
    calls_[snp] = static_cast<std::uint8_t>((first == known[1]) + (second == known[1]));
    flip_scores_[snp] += is_founder ? calls_[snp] - 1 : 0;
  }
  append_calls();
}

std::vector<std::string> PedDecoder::list_alleles(bool is_counted) const {
  std::vector<std::string> names;
  for (std::size_t snp = 0; snp < alleles_.size(); ++snp) {
    const std::uint32_t code = alleles_[snp][is_counted != (flip_scores_[snp] > 0)];
    names.push_back(code >= kFirstLongAllele
                        ? long_alleles_[code - kFirstLongAllele]
                        : std::string(1, code == 0 ? '0' : static_cast<char>(code)));
  }
  return names;
}

}  // namespace juntas
