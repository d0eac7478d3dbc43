'use strict';

const { Client } = require('./client.js');
const {
  SidelockError, BusyError, UnavailableError, LostError, DoneError, NotHeldError, InvalidError, CancelledError,
} = require('./errors.js');

// `import` finds the names only in a literal like this one.
module.exports = {
  Client, SidelockError, BusyError, UnavailableError, LostError, DoneError, NotHeldError, InvalidError, CancelledError,
};
