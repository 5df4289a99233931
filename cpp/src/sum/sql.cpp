// Writes a sum of tables as one SQL expression that both SQLite and DuckDB accept.
#include <algorithm>
#include <locale>
#include <map>
#include <numeric>
#include <sstream>

#include "common/require.hpp"
#include "juntas/sum.hpp"

namespace juntas {
namespace {

// Returns the shortest of 15 to 17 digits that read back as `value`.
std::string format_sql_number(double value) {
  std::stringstream stream;
  stream.imbue(std::locale::classic());
  double parsed = 0;
  for (int precision = 15; precision <= 17 && (precision == 15 || parsed != value); ++precision) {
    stream.clear();
    stream.str("");
    stream.precision(precision);
    stream << value;
    stream >> parsed;
  }
  // Without an exponent, DuckDB reads a literal as an INTEGER or a DECIMAL.
  const std::string digits = stream.str();
  return digits.find('e') == std::string::npos ? digits + "e0" : digits;
}

// The engines have no date function in common, so this computes from the date's ISO 8601 text.
std::string format_calendar_feature(const std::string& column, SumFeature feature) {
  const auto format_field = [&](const char* start_and_length) {
    return "CAST('0' || SUBSTR(CAST(" + column + " AS TEXT), " + start_and_length + ") AS DOUBLE)";
  };
  const std::string year = format_field("1, 4"), month = format_field("6, 2");
  const std::string hour = format_field("12, 2");
  if (feature == SumFeature::hour) return hour;
  const std::string is_after_february = "FLOOR((" + month + " + 9) / 12)";
  const std::string day_of_year = "(FLOOR(275 * " + month + " / 9) - " + is_after_february + " + " +
                                  format_field("9, 2") + " - 30)";
  if (feature == SumFeature::day_of_year) return day_of_year;
  // The leap days are those up to the last year whose February has ended.
  const std::string floor_year = "FLOOR((" + year + " + " + is_after_february + " - 1) / ";
  // This count of days is 719,528 on Thursday, 1970-01-01.
  const std::string days = "365 * " + year + " + " + floor_year + "4) - " + floor_year + "100) + " +
                           floor_year + "400) + " + day_of_year + " - " + is_after_february;
  if (feature == SumFeature::weekday) return "((" + days + " + 5) % 7)";
  // The seconds have up to six decimals, and may be followed by a UTC designator such as Z or +00.
  const std::string suffix = "SUBSTR(CAST(" + column + " AS TEXT), 18, 9)";
  const std::string seconds =
      "CAST('0' || REPLACE(" + suffix + ", LTRIM(" + suffix + ", '0123456789.'), '') AS DOUBLE)";
  // Dividing whole microseconds rounds only once, so the result equals the training value exactly.
  return "((6e7 * (1440 * (" + days + " - 719528) + 60 * " + hour + " + " + format_field("15, 2") +
         ") + ROUND(1e6 * " + seconds + ")) / 1e6)";
}

// Writes a table as nested CASE expressions, with one level of nesting for each axis.
class SqlTableWriter {
 public:
  SqlTableWriter(const SumTable& table, const std::vector<SqlColumn>& columns, std::size_t output)
      : table_(table), columns_(columns), output_(output), order_(table.axes.size()) {
    // Dates are outermost, so that their long expressions are repeated least often.
    std::iota(order_.begin(), order_.end(), std::size_t{0});
    std::stable_partition(order_.begin(), order_.end(),
                          [&](std::size_t axis) { return get_column(table.axes[axis]).is_date; });
  }

  // The axes before `depth` in the nesting order have contributed `cell` to the cell index.
  std::string format_cases(std::size_t depth, std::size_t cell) const {
    if (depth == order_.size()) return format_cell(cell);
    const SumAxis& axis = table_.axes[order_[depth]];
    std::size_t stride = 1;
    for (std::size_t later = order_[depth] + 1; later < order_.size(); ++later)
      stride *= table_.axes[later].levels();
    std::vector<std::string> results(axis.levels());
    for (std::size_t level = 0; level < results.size(); ++level)
      results[level] = format_cases(depth + 1, cell + level * stride);

    const SqlColumn& column = get_column(axis);
    const std::string x = format_operand(axis);
    const auto get_label_result = [&](int label) -> std::string {
      if (label < 0 || label >= axis.labels) return "0";
      return results[axis.label_levels.empty() ? label : axis.label_levels[label]];
    };
    std::string sql = "CASE WHEN " + column.name + " IS NULL THEN " +
                      (axis.missing ? results.back() : get_label_result(column.null_label));
    if (axis.labels == 0) {
      for (std::size_t level = 0; level < axis.cuts.size(); ++level)
        sql +=
            " WHEN " + x + " <= " + format_sql_number(axis.cuts[level]) + " THEN " + results[level];
      return sql + " ELSE " + results[axis.cuts.size()] + " END";
    }
    const bool is_weekday = axis.feature == SumFeature::weekday;
    std::map<std::string, std::string> literals_by_result;
    for (int label = 0; label < axis.labels; ++label) {
      if (!is_weekday && label >= static_cast<int>(column.literals.size())) break;
      std::string& literals = literals_by_result[get_label_result(label)];
      literals += literals.empty() ? "" : ", ";
      literals += is_weekday ? std::to_string(label) : column.literals[label];
    }
    for (const auto& [result, literals] : literals_by_result)
      sql += " WHEN " + x + " IN (" + literals + ") THEN " + result;
    return sql + " ELSE " + get_label_result(column.default_label) + " END";
  }

 private:
  const SqlColumn& get_column(const SumAxis& axis) const { return columns_[axis.column]; }

  std::string format_operand(const SumAxis& axis) const {
    const SqlColumn& column = get_column(axis);
    if (column.is_date) return format_calendar_feature(column.name, axis.feature);
    return axis.labels > 0 ? column.name : "CAST(" + column.name + " AS DOUBLE)";
  }

  std::string format_cell(std::size_t cell) const {
    const std::size_t index = cell * (table_.effects.size() / table_.rows.size()) + output_;
    const std::string effect = format_sql_number(table_.effects[index]);
    if (table_.slopes.empty() || !(table_.lows[cell] < table_.highs[cell])) return effect;
    const std::string x = format_operand(table_.axes[0]);
    const std::string low = format_sql_number(table_.lows[cell]);
    const std::string high = format_sql_number(table_.highs[cell]);
    return effect + " + " + format_sql_number(table_.slopes[index]) + " * (CASE WHEN " + x + " < " +
           low + " THEN " + low + " WHEN " + x + " > " + high + " THEN " + high + " ELSE " + x +
           " END - " + format_sql_number(table_.lows[cell] / 2 + table_.highs[cell] / 2) + ")";
  }

  const SumTable& table_;
  const std::vector<SqlColumn>& columns_;
  const std::size_t output_;
  std::vector<std::size_t> order_;
};

}  // namespace

std::string SumModel::format_sql(const std::vector<SqlColumn>& columns, std::size_t output) const {
  detail::require_argument(output < intercepts.size(), "output is ", output, "; expected below ",
                           intercepts.size());
  // Predicting no rows validates each table, and that `columns` covers its axes.
  const double unused = 0;
  predict(std::vector<const double*>(columns.size(), &unused), 0);
  std::string sql = format_sql_number(intercepts[output]);
  for (const SumTable& table : tables)
    sql += "\n+ " + SqlTableWriter(table, columns, output).format_cases(0, 0);
  return sql;
}

}  // namespace juntas
