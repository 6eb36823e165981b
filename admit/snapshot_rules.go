package admit

import "time"

// RulesState is the rules in force and what each has decided.
type RulesState struct {
	// Version identifies the text in force. It is "" if no rules were loaded.
	Version  string
	LoadedAt time.Time
	// Error says why the latest text was rejected or could not be read, or is "".
	Error string
	// Loads and Rejections count the texts that were put in force and that were not.
	Loads, Rejections uint64
	Limits            []LimitState
	// Stores are the stores that shared limits count in.
	Stores []StoreState
}

// LimitState is one quota or list.
type LimitState struct {
	Name string
	// Description is the rule in a few words, such as "50/s for each ip".
	Description    string
	Shadow, Shared bool
	// Refused includes what a rule in shadow would have refused.
	Passed, Refused uint64
	// Keys are the busiest keys of late, busiest first. They come from clients,
	// so they are for people to read and never for metric labels.
	Keys []KeyState
}

// KeyState is one busy key of a limit. Its counts are estimates.
type KeyState struct {
	Key             string
	Passed, Refused uint64
}

// StoreState is the store behind shared limits.
type StoreState struct {
	// Name holds no password.
	Name string
	// DownSince is zero while shared counting works.
	DownSince       time.Time
	Error           string
	Calls, Failures uint64
}
