package sentinel

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// maxNumber keeps every count, and every time in seconds, well within an int64 of nanoseconds.
const maxNumber = math.MaxInt32

// record is one JSON object. It is as lenient as Sentinel's Java loader: case,
// "_" and "-" do not matter in keys, null is absent, and a number may be quoted.
// Its getters keep the first error, and mark the keys that they read.
type record struct {
	line   int
	fields map[string]*field
	// nested are the records that object and objects have handed out.
	nested []*record
	err    error
}

type field struct {
	key   string
	value json.RawMessage
	read  bool
}

func newRecord(object json.RawMessage) (*record, error) {
	var values map[string]json.RawMessage
	if json.Unmarshal(object, &values) != nil || values == nil {
		return nil, fmt.Errorf("%.40q stands where an object should; a file is a list such as [{\"resource\": \"a\", \"count\": 10}]", object)
	}
	r := &record{fields: make(map[string]*field, len(values))}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if other := r.fields[fold(key)]; other != nil {
			r.fail("%.40q and %.40q are the same key; remove one", other.key, key)
		}
		if string(values[key]) != "null" {
			r.fields[fold(key)] = &field{key: key, value: values[key]}
		}
	}
	return r, nil
}

func fold(key string) string {
	return strings.Map(func(c rune) rune {
		if c == '_' || c == '-' {
			return -1
		}
		return unicode.ToLower(c)
	}, key)
}

func (r *record) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *record) has(key string) bool { return r.fields[fold(key)] != nil }

// ignore marks keys that play no part in a decision as read.
func (r *record) ignore(keys ...string) {
	for _, key := range keys {
		r.raw(key)
	}
}

func (r *record) raw(key string) json.RawMessage {
	f := r.fields[fold(key)]
	if f == nil {
		return nil
	}
	f.read = true
	return f.value
}

func (r *record) require(keys ...string) {
	for _, key := range keys {
		if !r.has(key) {
			r.fail("it has no %s; add one", key)
		}
	}
}

// text returns a string, a number or a boolean as text, or "" if the key is absent.
func (r *record) text(key string) (text string) {
	value := r.raw(key)
	if value == nil || json.Unmarshal(value, &text) == nil {
		return text
	}
	if value[0] == '{' || value[0] == '[' {
		r.fail("%s is an object or a list; give it one value", key)
	}
	return string(value)
}

func (r *record) flag(key string, absent bool) bool {
	if !r.has(key) {
		return absent
	}
	flag, err := strconv.ParseBool(r.text(key))
	if err != nil {
		r.fail("%s is %.40q; write true or false", key, r.text(key))
	}
	return flag
}

// signed returns a number of either sign.
func (r *record) signed(key string, absent float64) float64 {
	if !r.has(key) {
		return absent
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(r.text(key)), 64)
	if err != nil || math.IsNaN(number) {
		r.fail("%s is %.40q; write a number in digits", key, r.text(key))
		return absent
	}
	if math.Abs(number) > maxNumber {
		r.fail("%s is %v; keep it within %d, or remove a rule that is meant to limit nothing", key, number, maxNumber)
		return absent
	}
	return number
}

// number returns a number that is not negative.
func (r *record) number(key string, absent float64) float64 {
	number := r.signed(key, absent)
	if number < 0 {
		r.fail("%s is %v, for which Sentinel drops the rule too; set it to 0 or more", key, number)
		return absent
	}
	return number
}

func (r *record) whole(key string, absent int) int { return int(r.number(key, float64(absent))) }

func (r *record) duration(key string, unit time.Duration, absent int) time.Duration {
	return time.Duration(r.whole(key, absent)) * unit
}

// period is a duration that must not be 0.
func (r *record) period(key string, unit time.Duration, absent int) time.Duration {
	period := r.duration(key, unit, absent)
	if period == 0 {
		r.fail("%s is missing or 0, for which Sentinel drops the rule too; set it to 1 or more", key)
		return unit
	}
	return period
}

// choice returns one of the codes from 0 to last.
func (r *record) choice(key string, absent, last int) int {
	code := r.signed(key, float64(absent))
	if code < 0 || code > float64(last) || code != math.Trunc(code) {
		r.fail("%s is %v, which has no equivalent; use a whole number from 0 to %d", key, code, last)
		return absent
	}
	return int(code)
}

// object returns a nested object, which is empty if the key is absent.
func (r *record) object(key string) *record { return r.nest(key, r.raw(key)) }

func (r *record) objects(key string) (records []*record) {
	var list []json.RawMessage
	if value := r.raw(key); value != nil && json.Unmarshal(value, &list) != nil {
		r.fail("%s is not a list; put its items between [ and ]", key)
	}
	for _, item := range list {
		records = append(records, r.nest(key, item))
	}
	return records
}

func (r *record) nest(key string, value json.RawMessage) *record {
	inner, err := newRecord(value)
	if err != nil {
		if value != nil {
			r.fail("%s holds something other than an object; put its keys between { and }", key)
		}
		return new(record)
	}
	r.nested = append(r.nested, inner)
	return inner
}

// unread returns the keys that no getter asked for, and takes on nested records' errors.
func (r *record) unread() (keys []string) {
	for _, f := range r.fields {
		if !f.read {
			keys = append(keys, f.key)
		}
	}
	for _, inner := range r.nested {
		keys = append(keys, inner.unread()...)
		if inner.err != nil {
			r.fail("in one of its parts, %w", inner.err)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
