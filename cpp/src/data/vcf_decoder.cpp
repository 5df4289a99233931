#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/require.hpp"
#include "juntas/genotypes.hpp"

namespace juntas {
namespace {

using detail::require_argument;

// The margin of 1e-6 is needed because 1.1 - 1 exceeds 0.1.
constexpr double kHardCallThreshold = 0.1 + 1e-6;
// Files round their values, so a dosage or a probability may exceed its maximum by this much.
constexpr double kDosageTolerance = 0.01;

// htslib codes an allele as 2 * (index + 1) + phase. This returns the index, -1 for a missing
// allele, and less for the padding after a shorter call.
int decode_allele(std::int32_t code) { return code < 0 ? -2 : (code >> 1) - 1; }

}  // namespace

void round_dosages(const float* dosages, std::size_t count, std::uint8_t* calls) {
  for (std::size_t i = 0; i < count; ++i) {
    // Adding 2^23 leaves the rounded value in the low bits. Unlike rint(), this vectorizes.
    const float shifted = dosages[i] + 0x1p23f;
    std::int32_t bits;
    std::memcpy(&bits, &shifted, sizeof bits);
    calls[i] = static_cast<std::uint8_t>(bits | -(shifted != shifted));
  }
}

std::uint8_t threshold_dosage(double dosage) {
  const double nearest = std::rint(dosage);
  const bool is_call = std::abs(dosage - nearest) <= kHardCallThreshold;
  return is_call && nearest >= 0 && nearest <= kMaxPloidy ? static_cast<std::uint8_t>(nearest)
                                                          : kMissingCall;
}

std::uint16_t encode_dosage(double dosage, int ploidy) {
  if (std::isnan(dosage)) return 0;
  return static_cast<std::uint16_t>(std::clamp(dosage / ploidy, 0.0, 1.0) * kDosageStepCount + 1.5);
}

void VcfDecoder::decode(const VcfRecord& record) {
  alt_counts.clear();
  dosage_codes.clear();
  const bool has_gt = record.gt.width > 0, is_biallelic = record.alt_count == 1;
  if (has_gt && !decode_diploid_calls(record)) decode_calls(record);
  const bool has_ds = record.ds.width > 0 && (is_biallelic || !has_gt);
  if (has_ds || (record.gp.width > 0 && is_biallelic && ploidy == 2)) {
    has_ds ? sum_dosages(record) : convert_probabilities(record.gp);
    if (has_ds && has_gt) scale_haploid_dosages(record);
    for (const double dosage : dosages_) dosage_codes.push_back(encode_dosage(dosage, ploidy));
    if (!has_gt) derive_calls(record);
    is_ploidy_set_ = true;
  } else if (!has_gt) {
    std::fill(calls_.begin(), calls_.end(), kMissingCall);
    ++empty_count;
  }
  if (record.alt_count < 2 && ploidy == 2) alt_counts.clear();

  const std::size_t count = calls_.size(), start = packed_calls.size();
  packed_calls.resize(start + (count + 3) / 4);
  std::uint8_t* const out = packed_calls.data() + start;
  const std::uint8_t* const calls = calls_.data();
  const auto pack = [&](std::size_t i) {
    return std::min(calls[i], kPackedMissingCall) << i % 4 * 2;
  };
  for (std::size_t byte = 0; byte < count / 4; ++byte)
    out[byte] = static_cast<std::uint8_t>(pack(4 * byte) | pack(4 * byte + 1) | pack(4 * byte + 2) |
                                          pack(4 * byte + 3));
  for (std::size_t i = count / 4 * 4; i < count; ++i) out[i / 4] |= pack(i);
}

// A loop that vectorizes, for the usual record. Returns false for any other.
bool VcfDecoder::decode_diploid_calls(const VcfRecord& record) {
  if (!is_ploidy_set_ || ploidy != 2 || record.gt.width != 2 || record.alt_count != 1) return false;
  const std::int32_t* const codes = record.gt.values;
  std::uint8_t* const calls = calls_.data();
  std::uint32_t is_irregular = 0;
  for (std::size_t i = 0, count = calls_.size(); i < count; ++i) {
    const auto first = static_cast<std::uint32_t>(codes[2 * i]) >> 1;
    const auto second = static_cast<std::uint32_t>(codes[2 * i + 1]) >> 1;
    is_irregular |= (first > 2) | (second > 2);
    calls[i] = static_cast<std::uint8_t>((first + second - 2) | -((first == 0) | (second == 0)));
  }
  return !is_irregular;
}

void VcfDecoder::decode_calls(const VcfRecord& record) {
  const std::size_t count = calls_.size(), row_count = std::max(1, record.alt_count);
  alt_counts.assign(row_count * count, 0);
  std::vector<int> ploidies(count);  // 0 for a missing call
  for (std::size_t i = 0; i < count; ++i) {
    const std::int32_t* const codes = record.gt.values + i * record.gt.width;
    bool is_missing = codes[0] < 0;
    for (std::size_t copy = 0; copy < record.gt.width; ++copy) {
      const int allele = decode_allele(codes[copy]);
      require_argument(allele <= record.alt_count, "has the allele ", allele,
                       " in GT; expected 0 to ", record.alt_count);
      is_missing |= allele == -1;
      ploidies[i] += allele >= 0;
      if (allele > 0) ++alt_counts[(allele - 1) * count + i];
    }
    if (is_missing) ploidies[i] = 0;
  }
  const int max_ploidy = count ? *std::max_element(ploidies.begin(), ploidies.end()) : 0;
  if (!is_ploidy_set_ && max_ploidy > 0) {
    ploidy = std::clamp(max_ploidy, 2, kMaxPloidy);
    is_ploidy_set_ = true;
  }
  for (std::size_t i = 0; i < count; ++i) {
    require_argument(ploidies[i] <= 1 || ploidies[i] == ploidy, "has a call of ploidy ",
                     ploidies[i], "; expected 1 or ", ploidy,
                     ", so split the samples or the chromosomes by ploidy");
    int total = 0;
    for (std::size_t row = 0; row < row_count; ++row) {
      std::uint8_t& copies = alt_counts[row * count + i];
      copies = ploidies[i] == 0 ? kMissingCall
                                : static_cast<std::uint8_t>(copies * (ploidy / ploidies[i]));
      total += copies;
    }
    calls_[i] = static_cast<std::uint8_t>(std::min<int>(total, kMissingCall));
  }
}

void VcfDecoder::sum_dosages(const VcfRecord& record) {
  const std::size_t width = record.ds.width, expected_width = std::max(1, record.alt_count);
  dosages_.assign(calls_.size(), 0);
  for (std::size_t i = 0; i < dosages_.size(); ++i) {
    bool is_negative = false;
    for (std::size_t alt = 0; alt < width; ++alt) {
      dosages_[i] += record.ds.values[i * width + alt];
      is_negative |= record.ds.values[i * width + alt] < 0;
    }
    // A field in which every value is missing has a width of 1.
    require_argument(width == expected_width || std::isnan(dosages_[i]), "has ", width,
                     " values of DS per sample; expected ", record.alt_count);
    require_argument(!is_negative && !(dosages_[i] > ploidy + kDosageTolerance), "has the dosage ",
                     dosages_[i], "; expected 0 to ", ploidy);
  }
}

// GP has two values for a haploid sample, and three for a diploid one.
void VcfDecoder::convert_probabilities(const VcfRecord::Field<float>& gp) {
  require_argument(gp.width <= 3, "has ", gp.width, " values of GP per sample; expected 2 or 3");
  const bool is_phred = std::any_of(gp.values, gp.values + calls_.size() * gp.width,
                                    [](float value) { return value > 1 + kDosageTolerance; });
  dosages_.resize(calls_.size());
  for (std::size_t i = 0; i < dosages_.size(); ++i) {
    double p[3] = {NAN, NAN, NAN};
    std::copy_n(gp.values + i * gp.width, gp.width, p);
    require_argument(!(p[0] < 0 || p[1] < 0 || p[2] < 0), "has a negative value of GP (",
                     p[0] < 0   ? p[0]
                     : p[1] < 0 ? p[1]
                                : p[2],
                     "); expected probabilities");
    const bool is_haploid = std::isnan(p[2]), is_zero = p[0] + p[1] + (is_haploid ? 0 : p[2]) == 0;
    if (is_phred)  // as VCF 4.2 specifies
      for (double& value : p) value = std::pow(10, -value / 10);
    const double dosage =
        is_haploid ? 2 * p[1] / (p[0] + p[1]) : (p[1] + 2 * p[2]) / (p[0] + p[1] + p[2]);
    dosages_[i] = is_zero ? NAN : dosage;
  }
}

// A haploid DS runs from 0 to 1, unless a larger one shows that it already counts as a homozygote.
void VcfDecoder::scale_haploid_dosages(const VcfRecord& record) {
  const auto is_haploid = [&](std::size_t i) {
    const std::int32_t* const codes = record.gt.values + i * record.gt.width;
    return (record.gt.width == 1 || codes[1] < 0) &&
           (record.may_be_haploid || decode_allele(codes[0]) >= 0);
  };
  for (std::size_t i = 0; i < dosages_.size(); ++i)
    if (is_haploid(i) && dosages_[i] > 1 + kDosageTolerance) return;
  for (std::size_t i = 0; i < dosages_.size(); ++i)
    if (is_haploid(i)) dosages_[i] *= ploidy;
}

void VcfDecoder::derive_calls(const VcfRecord& record) {
  std::transform(dosages_.begin(), dosages_.end(), calls_.begin(), threshold_dosage);
  alt_counts = calls_;
  if (record.alt_count < 2) return;
  // Rounding the cumulative sums makes the counts add up to the nearest call.
  const std::size_t count = calls_.size(), width = record.ds.width;
  alt_counts.assign(record.alt_count * count, kMissingCall);
  for (std::size_t i = 0; i < count; ++i) {
    double sum = 0;
    for (std::size_t alt = 0; alt < width && !std::isnan(dosages_[i]); ++alt) {
      const double previous = std::rint(sum);
      sum += record.ds.values[i * width + alt];
      alt_counts[alt * count + i] = static_cast<std::uint8_t>(std::rint(sum) - previous);
    }
  }
}

}  // namespace juntas
