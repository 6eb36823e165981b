package sentinel

import "fmt"

// Finding is something that the person who imports must know about one rule.
type Finding struct {
	File string
	Line int
	// Differs says that the rule was left out or may decide differently.
	// Otherwise the finding is a note, such as a step that is left to do.
	Differs bool
	Message string
}

func (f Finding) String() string {
	if f.Differs {
		return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Message)
	}
	return fmt.Sprintf("%s:%d: note: %s", f.File, f.Line, f.Message)
}

// findingsOf gives each note once, for the first rule that has it.
func findingsOf(all []*rule) (findings []Finding) {
	noted := map[string]bool{}
	for _, r := range all {
		subject := "the rule"
		if r.resource != "" {
			subject = fmt.Sprintf("the rule on %.80q", r.resource)
		}
		add := func(differs bool, message string) {
			findings = append(findings, Finding{r.file, r.line, differs, message})
		}
		if r.err != nil {
			add(true, fmt.Sprintf("%s is left out: %v", subject, r.err))
			continue
		}
		for _, difference := range r.differences {
			add(true, subject+" may decide differently: "+difference)
		}
		for _, note := range r.notes {
			if !noted[note] {
				noted[note] = true
				add(false, note)
			}
		}
	}
	return findings
}
