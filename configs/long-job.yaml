# A job of days: a short profile now and then, and the steps around any slow one.
every: 1000
keep: 5
look_back: 20
