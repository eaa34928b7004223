// Stands in the bundle for a package that a dependency imports and refit never reaches.
module.exports = {};
