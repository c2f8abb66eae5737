export { writePrivateJson } from '../../cli/private-file.ts';
