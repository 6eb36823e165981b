package breaker_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/breaker"
)

func Example() {
	sendMail := func() error { return errors.New("the relay is down") }

	mail, err := breaker.New(breaker.Settings{Name: "mail", Trigger: breaker.ErrorCount, Threshold: 2, OpenFor: time.Minute}, nil)
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		err := mail.Do(sendMail)
		fmt.Println(mail.State(), errors.Is(err, headroom.ErrRefused))
	}
	// Output:
	// closed false
	// open false
	// open true
}
