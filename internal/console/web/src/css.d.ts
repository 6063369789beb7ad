// A component imports its style sheet, and the bundler gathers them all into console.css.
declare module "*.css";
