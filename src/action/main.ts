// Planning and commenting run as separate processes, so that the one that reads the pull request never has the token.
import { messageOf, RefitError } from '../support/errors.js';
import { commentStep } from './comment.js';
import { planStep } from './plan.js';
import { annotate } from './runner.js';

const step = process.argv[2] === 'comment' ? commentStep : planStep;

const succeeded = await step().catch((error) => {
  if (error instanceof RefitError) annotate('error', error.message, error.location);
  else annotate('error', `This is a fault in refit: ${error?.stack ?? messageOf(error)}`);
  return false;
});
process.exitCode = succeeded ? 0 : 1;
