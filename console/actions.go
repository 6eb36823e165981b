package console

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// maxActionBytes leaves room for the largest rules file after JSON has escaped it.
const maxActionBytes = 16 << 20

// action is the body of a POST. Each action reads the fields that it needs.
type action struct {
	Text    string `json:"text"`
	Version string `json:"version"`
	// Level is nil to unpin, and On is nil to leave the feature to the level.
	Level   *int   `json:"level"`
	Feature string `json:"feature"`
	On      *bool  `json:"on"`
}

type reply struct {
	Error    string        `json:"error,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
	Rules    *rulesInForce `json:"rules,omitempty"`
}

type rulesInForce struct {
	Text    string `json:"text"`
	Version string `json:"version"`
	Durable bool   `json:"durable"`
}

func (c *Console) act(w http.ResponseWriter, r *http.Request, name string) {
	if !c.authorize(w, r) {
		return
	}
	var body action
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxActionBytes))
	// A misspelt field would otherwise unpin a level or clear a switch.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			writeProblem(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("The request is over %d MiB; send less.", maxActionBytes>>20))
		} else {
			writeProblem(w, http.StatusBadRequest, "The body must be a JSON object: "+err.Error())
		}
		return
	}
	status, answer := c.perform(r.Context(), name, body)
	writeJSON(w, status, answer)
}

// authorize answers the request itself unless it may act. The token travels in
// a header that a browser never adds on its own, so another site cannot borrow it.
func (c *Console) authorize(w http.ResponseWriter, r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Hashes have one length, so the comparison does not tell the token's.
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(c.config.token))
	switch {
	case c.config.token == "":
		writeProblem(w, http.StatusForbidden, "This console is read-only. Start it with a token to make changes.")
	case new(http.CrossOriginProtection).Check(r) != nil:
		writeProblem(w, http.StatusForbidden, "The request came from another site. Make changes from the console's own page.")
	case !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], wanted[:]) != 1:
		w.Header().Set("WWW-Authenticate", `Bearer realm="headroom"`)
		writeProblem(w, http.StatusUnauthorized, "That is not this console's token.")
	default:
		return true
	}
	return false
}

func (c *Console) perform(ctx context.Context, name string, body action) (int, reply) {
	rules, switches := c.config.rules, c.config.switches
	var answer reply
	var err error
	switch {
	case name == "read":
		answer.Rules = c.rulesInForce()
	case name == "validate" && rules != nil:
		answer.Warnings, err = rules.Validate(body.Text)
	case name == "apply" && rules != nil:
		return c.apply(ctx, body)
	case name == "level" && switches != nil && body.Level == nil:
		switches.Unpin()
	case name == "level" && switches != nil:
		err = switches.Pin(*body.Level)
	case name == "feature" && switches != nil && body.On == nil:
		switches.ClearOverride(body.Feature)
	case name == "feature" && switches != nil:
		err = switches.Override(body.Feature, *body.On)
	default:
		return http.StatusNotFound, reply{Error: "This console has no such action. The actions are read; validate and apply, with WithRules; level and feature, with WithSwitches."}
	}
	if err != nil {
		return http.StatusUnprocessableEntity, reply{Error: err.Error()}
	}
	c.recorder.refresh()
	return http.StatusOK, answer
}

func (c *Console) apply(ctx context.Context, body action) (int, reply) {
	warnings, err := c.config.rules.Validate(body.Text)
	if err != nil {
		return http.StatusUnprocessableEntity, reply{Error: err.Error()}
	}
	err = c.config.rules.Apply(ctx, body.Text, body.Version)
	c.recorder.refresh()
	var conflict interface{ Conflict() bool }
	switch {
	case err == nil:
		return http.StatusOK, reply{Warnings: warnings, Rules: c.rulesInForce()}
	case errors.As(err, &conflict) && conflict.Conflict():
		return http.StatusConflict, reply{Error: "Someone else changed the rules meanwhile. Nothing was applied.", Rules: c.rulesInForce()}
	default:
		return http.StatusUnprocessableEntity, reply{Error: err.Error()}
	}
}

func (c *Console) rulesInForce() *rulesInForce {
	if c.config.rules == nil {
		return nil
	}
	text, version := c.config.rules.Text()
	return &rulesInForce{text, version, c.config.rules.Durable()}
}
