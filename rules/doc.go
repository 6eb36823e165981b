// Package rules puts a file of rules in force on a guard, and keeps it current.
//
// One YAML or JSON file holds routes, lists, limits, breakers, system ceilings,
// the gate's options, outgoing calls and degradation; File describes it. Each
// new version is validated and then swapped in at once. Rules that did not
// change keep their state, and a bad version leaves the last good one in force.
package rules
