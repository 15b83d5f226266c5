// What a workflow is called with, going by the fields of its input that it refers to.
export const takesMessage = (inputs: string[]): boolean => inputs.every((name) => name === "message");

export const blankInput = (inputs: string[]): object => Object.fromEntries(inputs.map((name) => [name, ""]));
