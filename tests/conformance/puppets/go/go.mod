module puppet

go 1.23

require sidelock.invalid/sidelock.git/client/go v0.0.0

require google.golang.org/protobuf v1.36.12 // indirect

replace sidelock.invalid/sidelock.git/client/go => ../../../../client/go
